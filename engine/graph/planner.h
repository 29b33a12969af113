// Turns a graph's commands into those that one device runs for one size of step.
#pragma once

#include <vector>

#include "engine/graph/graph.h"
#include "kernels/device.h"

namespace gannet {

struct PlanOptions {
  int tokens = 1;
  int outputs = 1;  // The last tokens, which need logits.
  bool fuse = true;
  bool reuse_memory = true;
};

// Commands whose activations have their places in two buffers, which the caller provides.
class Schedule {
 public:
  // `commands` are the graph's, with real caches and states. Throws if the device cannot run one.
  Schedule(std::vector<Command> commands, const Device& device, const PlanOptions& options);

  size_t activation_bytes() const { return activation_floats_ * sizeof(float); }
  // Rows of logits are Graph::logits().stride apart. `logits` may be null if there are none.
  std::vector<Command> bind(Buffer* activations, Buffer* logits) const;

 private:
  void lay_out(bool reuse_memory);

  std::vector<Command> commands_;
  const Buffer* logits_;  // Their placeholder.
  size_t activation_floats_ = 0;
};

}  // namespace gannet
