#pragma once

#include <memory>
#include <vector>

#include "kernels/devices.h"

namespace gannet {

// OpenCL0, OpenCL1 and so on, GPUs first. Throws the reason if there is none.
std::vector<DeviceInfo> describe_opencl_devices();
std::unique_ptr<Device> open_opencl_device(size_t index, const DeviceOptions& options);

}  // namespace gannet
