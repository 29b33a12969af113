// Finds and opens the devices of every back end.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/device.h"

namespace gannet {

struct DeviceOptions {
  int threads = 0;      // 0: as many as affinity and the cgroup's quota allow.
  std::string cpu_isa;  // One of cpu_isas(); empty for the best that the processor has.
  bool repack = true;   // False: the CPU reads weights from the mapped file.
  // Names from `DeviceInfo::features`. A back end passes over another's, as it may take its place.
  std::vector<std::string> gpu_features_off;
  std::string gpu_family;  // That CUDA, OpenCL or SYCL takes the GPU for; empty for its own.
  std::vector<std::string> passed_over;  // The names of GPUs that are not to be the default.
};

struct DeviceList {
  std::vector<DeviceInfo> devices;   // The CPU first.
  std::vector<std::string> missing;  // For each back end with no device, a line that says why.
};

DeviceList list_devices();

// `name` is a listed one, "Reference" for the plain definitions, or empty for the best real GPU of
// the first back end that has one, and else the CPU. An absent device is an error.
std::unique_ptr<Device> open_device(std::string_view name, const DeviceOptions& options = {});

// Those of a GPU's features that `gpu_features_off` can name.
std::vector<std::string> optional_features(const DeviceInfo& gpu);
// All that decides what a GPU computes: itself, its driver, its features and gannet's kernels.
std::string identity_of(const DeviceInfo& gpu);

}  // namespace gannet
