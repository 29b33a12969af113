// Where a model runs, and with what kernels and caches.
#pragma once

#include <memory>
#include <string>

#include "app/cli/flags.h"
#include "engine/gguf/file.h"
#include "engine/runtime/model.h"
#include "engine/runtime/session.h"
#include "kernels/devices.h"

namespace gannet::app {

struct ComputeOptions {
  std::string device_name;  // Empty for the best one.
  int gpu_layers = -1;      // 0 asks for the CPU, and -1 for all.
  int logical_batch = 2048;
  DeviceOptions device;
  SessionOptions session;

  SessionOptions session_options() const;  // With a batch no larger than the logical one.
};

// The flags whose values `bench` takes in lists.
void declare_compute_flags(Flags& flags, ComputeOptions& options);
// The flags that choose among a device's kernels.
void declare_kernel_flags(Flags& flags, ComputeOptions& options);
void declare_context_flag(Flags& flags, ComputeOptions& options, std::string help);

std::unique_ptr<Device> open_device(const ComputeOptions& options);
// Loads the model with a progress bar.
std::unique_ptr<Model> load_weights(const gguf::File& file, Device& device,
                                    const ComputeOptions& options);

std::string describe(const DeviceInfo& device);  // "CPU (AMD EPYC, avx2, 8 threads)".

}  // namespace gannet::app
