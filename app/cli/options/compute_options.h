// Where a model runs, and with what kernels, caches and changes.
#pragma once

#include <memory>
#include <string>

#include "app/cli/flags.h"
#include "app/cli/options/model_changes.h"
#include "app/cli/options/tensor_rules.h"
#include "engine/placement/fit.h"
#include "kernels/devices.h"

namespace gannet::app {

struct ComputeOptions {
  std::vector<std::string> device_names{""};  // An empty one is the best one.
  FitOptions fit;
  std::vector<TensorRule> tensor_rules;
  int logical_batch = 2048;
  DeviceOptions device;
  bool proves_gpus = true;
  SessionOptions session;
  ModelChanges changes;

  SessionOptions session_options() const;  // With a batch no larger than the logical one.
};

// The flags whose values `bench` takes in lists.
void declare_compute_flags(Flags& flags, ComputeOptions& options);
// The flags that choose among a device's kernels, the rest of those that place a model, and
// those that change it.
void declare_kernel_flags(Flags& flags, ComputeOptions& options);
void declare_context_flag(Flags& flags, ComputeOptions& options, std::string help);

// With a model's graph, each GPU is proven and tuned for that: see engine/tuning/proof.h.
std::vector<std::unique_ptr<Device>> open_devices(const ComputeOptions& options,
                                                  const Graph* graph);
// For work that takes only one, which `user` names.
std::unique_ptr<Device> open_device(const ComputeOptions& options, std::string_view user,
                                    const Graph* graph = nullptr);

std::string describe(const DeviceInfo& device);  // "CPU (AMD EPYC, avx2, 8 threads)".

}  // namespace gannet::app
