// Turns a graph's commands into those that its devices run for one size of step.
#pragma once

#include <array>
#include <vector>

#include "engine/graph/stages.h"
#include "kernels/device.h"

namespace gannet {

// The rows whose hidden states a step writes, if its graph has any.
enum class HiddenRows { None, OfOutputs, All };

// What tells one plan of a graph from another.
struct StepShape {
  int rows = 1;
  int outputs = 1;           // The last rows, which need logits.
  bool shortlisted = false;  // Those stay on the device, and their shortlists are mailed instead.
  HiddenRows hidden = HiddenRows::None;
  bool only_appends = false;  // Only the keys and values are wanted, of a graph with one layer.
  bool is_exact = true;       // See StepLimits.

  bool operator==(const StepShape&) const = default;
};

struct PlanOptions {
  StepShape shape;
  bool fuse = true;
  bool reuse_memory = true;
};

// Commands whose activations have their places in buffers that the caller provides: on each device,
// one for each Home.
class StepLayout {
 public:
  struct Stage {
    int device = 0;
    std::vector<Command> commands;
    size_t mail_bytes = 0;  // What it leaves at the start of its mailbox.
  };
  template <typename T>
  using ByHome = std::array<T, 4>;

  // `commands` are the graph's, with real caches and states. Throws if a device cannot run one.
  StepLayout(std::vector<Command> commands, const StagedGraph& graph,
             std::span<Device* const> devices, const PlanOptions& options);

  std::span<const Stage> stages() const { return stages_; }
  size_t bytes(int device, Home home) const { return bytes_[device][size_t(home)]; }
  // The stage's commands. Rows of logits are Graph::logits().stride apart.
  std::vector<Command> bind(const Stage& stage, const ByHome<Buffer*>& buffers) const;

 private:
  Home home_of(const View& view) const;
  std::vector<Command> take_hidden_tail(std::vector<Command>& commands) const;
  void lay_out(std::vector<Command>& commands, bool reuse_memory);
  void cut_into_stages(std::vector<Command> commands);
  void add_shortlist();
  void need(int device, Home home, size_t bytes);

  const StagedGraph& graph_;
  const StepShape shape_;
  Placeholder shortlists_{0, Shortlist::width};
  std::vector<Stage> stages_;
  std::vector<ByHome<size_t>> bytes_;  // For each device.
};

}  // namespace gannet
