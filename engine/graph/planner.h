// Turns a graph's commands into those that its devices run for one size of step.
#pragma once

#include <vector>

#include "engine/graph/stages.h"
#include "kernels/device.h"

namespace gannet {

struct PlanOptions {
  int tokens = 1;
  int outputs = 1;  // The last tokens, which need logits.
  bool fuse = true;
  bool reuse_memory = true;
};

// Commands whose activations have their places in two buffers on each device, which the caller
// provides: its own memory and its mailbox.
class StepLayout {
 public:
  struct Stage {
    int device = 0;
    std::vector<Command> commands;
    size_t mail_bytes = 0;  // What it leaves at the start of its mailbox.
  };

  // `commands` are the graph's, with real caches and states. Throws if a device cannot run one.
  StepLayout(std::vector<Command> commands, const StagedGraph& graph,
             std::span<Device* const> devices, const PlanOptions& options);

  std::span<const Stage> stages() const { return stages_; }
  size_t activation_bytes(int device) const { return activation_bytes_[device]; }
  size_t mailbox_bytes(int device) const { return mailbox_bytes_[device]; }
  // The stage's commands. Rows of logits are Graph::logits().stride apart.
  std::vector<Command> bind(const Stage& stage, Buffer* activations, Buffer* mailbox) const;

 private:
  void lay_out(std::vector<Command>& commands, const PlanOptions& options);
  void cut_into_stages(std::vector<Command> commands);

  const StagedGraph& graph_;
  std::vector<Stage> stages_;
  std::vector<size_t> activation_bytes_;
  std::vector<size_t> mailbox_bytes_;
};

}  // namespace gannet
