#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/devices.h"

namespace gannet {

struct CpuIsa {
  std::string name;  // As `--cpu-isa` takes it.
  bool usable;       // On this processor.
};

// The instruction sets that this build has kernels for, the best first.
std::vector<CpuIsa> cpu_isas();

DeviceInfo describe_cpu(const DeviceOptions& options);
std::unique_ptr<Device> open_cpu_device(const DeviceOptions& options);

}  // namespace gannet
