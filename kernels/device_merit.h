#pragma once

#include "kernels/device.h"

namespace gannet {

// How well a GPU would serve as the default device; 0 if it runs only when it is named.
inline size_t merit_as_default(const DeviceInfo& gpu) {
  // Adreno's Vulkan drivers have given wrong subgroup sums, and OpenCL has a path made for it.
  if (gpu.backend == "Vulkan" && gpu.description.find("Adreno") != std::string::npos) return 0;
  if (gpu.kind == DeviceInfo::Kind::DiscreteGpu) return 2 + gpu.memory_bytes;
  return gpu.kind == DeviceInfo::Kind::IntegratedGpu ? 1 : 0;
}

}  // namespace gannet
