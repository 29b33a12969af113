// The devices that OpenCL offers, and which of their features the kernels will use.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "kernels/devices.h"
#include "kernels/gpu/families.h"
#include "kernels/opencl/api.h"

namespace gannet::opencl {

// What a driver says of a device.
struct DriverReport : gpu::Report {
  int version = 0;  // 12 for OpenCL 1.2.
  std::set<std::string, std::less<>> extensions;
  bool has_compiler = false;
  std::vector<size_t> subgroup_sizes;  // That Intel's attribute can ask for.
  bool has_packed_dot = false;
  int nvidia_capability = 0;  // 86 for 8.6.
};

struct Adapter {
  cl_platform_id platform = nullptr;
  cl_device_id handle = nullptr;
  DriverReport report;
  DeviceInfo info;
  gpu::Hardware hardware;
  std::vector<std::string> macros;  // The USE_ ones of the prelude.
  std::string build_options;
  bool has_command_buffers = false;
};

// What the device lacks that every kernel needs; empty if nothing.
std::string missing_requirement(const DriverReport& report);

// Picks the device's family, and the features that it has and the options do not turn off.
Adapter choose_features(const DriverReport& report, const DeviceOptions& options);

// The devices that can run the kernels, GPUs first. Throws the reason if there is none.
std::vector<Adapter> find_adapters(const DeviceOptions& options = {});

}  // namespace gannet::opencl
