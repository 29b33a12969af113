#pragma once

#include <functional>
#include <string>

#include "kernels/device.h"

namespace gannet {

struct SessionOptions {
  int context = 0;  // The most tokens in a sequence; 0 for the model's own limit.
  int batch = 512;  // The most tokens in one step.
  bool fuse = true;
  Format key_cache = Format::F16;
  Format value_cache = Format::F16;
  bool keep_activations = false;  // No command's output is written over within a step.
  // If set, commands run one at a time, and this is called before each. It may read their inputs.
  std::function<void(Device&, const Command&)> before_command;
};

// One kernel's share of the steps that ran while profiling.
struct KernelProfile {
  std::string kernel;  // With its formats and shape.
  int count = 0;
  double seconds = 0;
  double bytes = 0;  // The least that it had to move.
  double flops = 0;
};

// Bytes on the devices, beside the weights.
struct SessionMemory {
  size_t cache = 0;      // Keys and values, as far as they have grown.
  size_t recurrent = 0;  // With its snapshots.
  size_t activations = 0;

  size_t total() const { return cache + recurrent + activations; }
};

}  // namespace gannet
