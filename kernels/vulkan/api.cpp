#define VOLK_IMPLEMENTATION
#include "kernels/vulkan/api.h"

#include "kernels/base/error.h"

namespace gannet::vulkan {

void check(VkResult result, std::string_view action) {
  switch (result) {
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      fail("Vulkan could not {}: the GPU has too little memory", action);
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      fail("Vulkan could not {}: the host has too little memory", action);
    case VK_ERROR_DEVICE_LOST:
      throw DeviceLost(
          fmt::format("Vulkan could not {}: the GPU was lost to a reset or a fault", action));
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      fail("Vulkan could not {}: no driver is installed", action);
    default:
      if (result < 0) fail("Vulkan could not {}: error {}", action, int(result));
  }
}

}  // namespace gannet::vulkan
