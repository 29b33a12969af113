#pragma once

#include <memory>
#include <vector>

#include "kernels/devices.h"

namespace gannet {

// CUDA0, CUDA1 and so on. Throws the reason if there is none.
std::vector<DeviceInfo> describe_cuda_devices();
std::unique_ptr<Device> open_cuda_device(size_t index, const DeviceOptions& options);

}  // namespace gannet
