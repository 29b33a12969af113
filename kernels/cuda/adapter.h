// The GPUs that NVIDIA's driver offers, and which of their features the kernels will use.
#pragma once

#include <vector>

#include "kernels/cuda/compiler.h"
#include "kernels/devices.h"
#include "kernels/gpu/families.h"

namespace gannet::cuda {

// What the driver says of a GPU. Its `shared_bytes` are all that one workgroup may ask for.
struct DriverReport : gpu::Report {
  int capability = 0;  // 86 for 8.6.
};

struct Adapter {
  int ordinal = 0;
  DeviceInfo info;
  gpu::Hardware hardware;
  Target target;
  bool has_graphs = false;
};

// Picks the features that the GPU has and the options do not turn off.
Adapter choose_features(const DriverReport& report, const DeviceOptions& options);

// The GPUs that can run the kernels. Throws the reason if there is none.
std::vector<Adapter> find_adapters(const DeviceOptions& options = {});

}  // namespace gannet::cuda
