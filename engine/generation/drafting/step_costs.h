#pragma once

#include <array>
#include <span>

#include "kernels/device.h"

namespace gannet {

// How long the model's small steps take on this machine at present, learnt from those that run.
class StepCosts {
 public:
  StepCosts();

  void record(int rows, double seconds);
  bool known() const { return unit_seconds_ > 0; }
  double seconds(int rows) const { return unit_seconds_ * units_[rows]; }
  double total_seconds() const { return total_seconds_; }  // Of all that were recorded.

  struct Choice {
    int drafts = 0;
    double rate = 0;  // Tokens a second, as expected.
  };
  // How many drafts are best to verify. `chances[i]` is that of draft i being accepted if those
  // before it are. None is chosen unless it promises 5% more than a plain step.
  Choice choose(std::span<const double> chances, double seconds_a_draft = 0) const;

 private:
  // A longer context or a busy machine changes the unit, and so all the costs alike.
  double unit_seconds_ = 0;
  std::array<double, small_step_rows + 1> units_{};  // By rows.
  std::array<int, small_step_rows + 1> samples_{};
  std::array<bool, small_step_rows + 1> has_run_{};
  double total_seconds_ = 0;
};

}  // namespace gannet
