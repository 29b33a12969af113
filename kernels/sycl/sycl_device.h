#pragma once

#include <memory>
#include <vector>

#include "kernels/devices.h"

namespace gannet {

// SYCL0, SYCL1 and so on, GPUs first. Throws the reason if there is none.
std::vector<DeviceInfo> describe_sycl_devices();
std::unique_ptr<Device> open_sycl_device(size_t index, const DeviceOptions& options);

}  // namespace gannet
