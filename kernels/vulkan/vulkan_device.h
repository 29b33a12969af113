#pragma once

#include <memory>
#include <vector>

#include "kernels/devices.h"

namespace gannet {

// Vulkan0, Vulkan1 and so on. Throws the reason if there is none.
std::vector<DeviceInfo> describe_vulkan_devices();
std::unique_ptr<Device> open_vulkan_device(size_t index, const DeviceOptions& options);

}  // namespace gannet
