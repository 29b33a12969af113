// The GPUs that Vulkan offers, and which of their features the kernels will use.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "kernels/gpu/hardware.h"
#include "kernels/vulkan/api.h"

namespace gannet::vulkan {

// What a driver says of a GPU.
struct DriverReport {
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties properties11{};
  VkPhysicalDeviceVulkan13Properties properties13{};
  VkPhysicalDeviceFeatures features{};
  VkPhysicalDeviceVulkan11Features features11{};
  VkPhysicalDeviceVulkan12Features features12{};
  VkPhysicalDeviceVulkan13Features features13{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<MatrixProperties> matrices;
  MixedDotFeatures mixed_dot;
  int cores = 0;            // 0 if it does not say.
  std::string driver;       // With its version.
  bool is_partial = false;  // It has `partial_extension`.
  bool has_budget = false;
};

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DriverReport report;
  DeviceInfo info;
  gpu::Hardware hardware;
  bool fixes_subgroup = false;  // Pipelines can ask for hardware.subgroup.
};

// What the GPU lacks that every kernel needs; empty if nothing.
std::string missing_requirement(const DriverReport& report);

// Picks the features that the GPU has, this build has shaders for, and `off` does not name.
Adapter choose_features(const DriverReport& report, std::span<const std::string> off);

// What other programs have left of the GPU's largest heap, if the driver says, and else all of it.
size_t memory_budget(const Adapter& adapter);

// The GPUs that can run the kernels. Throws the reason if there is none.
std::vector<Adapter> find_adapters(std::span<const std::string> features_off = {});

}  // namespace gannet::vulkan
