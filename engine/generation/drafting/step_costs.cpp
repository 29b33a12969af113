#include "engine/generation/drafting/step_costs.h"

#include <algorithm>
#include <utility>

namespace gannet {
namespace {

constexpr double least_gain = 1.05;
constexpr double guessed_units_a_row = 0.07;  // Between a dense model's and an expert model's.
constexpr int first_samples = 3;

}  // namespace

StepCosts::StepCosts() {
  for (int rows = 1; rows <= small_step_rows; ++rows) {
    units_[rows] = 1 + guessed_units_a_row * (rows - 1);
  }
}

void StepCosts::record(int rows, double seconds) {
  total_seconds_ += seconds;
  // A driver may compile kernels in a first run. To believe that one would rule its size out for
  // good.
  const bool is_first = !std::exchange(has_run_[rows], true);
  if (is_first && rows > 1 && seconds > 2 * this->seconds(rows)) return;
  const int earlier = samples_[rows]++;
  // Disturbances only ever add time, so the least of the first few is the best guess.
  if (earlier < first_samples && rows == 1) {
    unit_seconds_ = earlier == 0 ? seconds : std::min(unit_seconds_, seconds);
  } else if (earlier < first_samples) {
    const double units = seconds / unit_seconds_;
    units_[rows] =
        earlier == 0 ? std::min(units, 1.5 * units_[rows]) : std::min(units, units_[rows]);
  } else {
    const double surprise = std::clamp(seconds / this->seconds(rows), 0.7, 1.3) - 1;
    unit_seconds_ *= 1 + 0.1 * surprise;
    if (rows > 1) units_[rows] *= 1 + 0.1 * surprise;
  }
  // A step of more rows is never quicker. Sizes that have not run follow the nearest that has.
  for (int fewer = rows - 1; fewer > 1; --fewer) {
    units_[fewer] = std::min(units_[fewer], units_[fewer + 1]);
  }
  for (int more = 2; more <= small_step_rows; ++more) {
    if (samples_[more] == 0) units_[more] = units_[more - 1] + guessed_units_a_row;
    units_[more] = std::max(units_[more], 1.0);
  }
}

StepCosts::Choice StepCosts::choose(std::span<const double> chances, double seconds_a_draft) const {
  Choice best{0, 1 / seconds(1)};
  const double least_rate = least_gain * best.rate;
  double reach = 1, tokens = 1;
  for (int drafts = 1; drafts <= int(chances.size()); ++drafts) {
    reach *= chances[drafts - 1];
    tokens += reach;
    const double rate = tokens / (seconds(drafts + 1) + drafts * seconds_a_draft);
    if (rate > std::max(best.rate, least_rate)) best = {drafts, rate};
  }
  return best;
}

}  // namespace gannet
