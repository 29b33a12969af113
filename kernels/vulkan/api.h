// The Vulkan API, loaded at run time, with the extensions that Debian 12's headers lack.
#pragma once

#include <volk.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace gannet::vulkan {

// Throws unless `result` is a success. `action` completes "Vulkan could not ...".
void check(VkResult result, std::string_view action);

// Calls one of the functions that give a count and then a list.
template <typename T, typename Function, typename... Arguments>
std::vector<T> enumerate(const T& blank, Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<T> list(count, blank);
  function(arguments..., &count, list.data());
  list.resize(count);
  return list;
}

// Puts `link` second in the chain that starts at `head`.
template <typename Head, typename Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(head.pNext));
  head.pNext = &link;
}

constexpr const char* matrix_extension = "VK_KHR_cooperative_matrix";
constexpr const char* mixed_dot_extension = "VK_VALVE_shader_mixed_float_dot_product";
// A driver that lacks parts of Vulkan, as MoltenVK does, has this, and a program must enable it.
constexpr const char* partial_extension = "VK_KHR_portability_subset";

struct MatrixFeatures {
  int32_t sType = 1000506000;
  void* pNext = nullptr;
  VkBool32 matrices = VK_FALSE;
  VkBool32 robust_buffer_access = VK_FALSE;
};

struct MatrixProperties {
  static constexpr int32_t f16 = 0;
  static constexpr int32_t f32 = 1;
  static constexpr int32_t subgroup_scope = 3;

  int32_t sType = 1000506001;
  void* pNext = nullptr;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  int32_t left = 0;
  int32_t right = 0;
  int32_t addend = 0;
  int32_t result = 0;
  VkBool32 saturates = VK_FALSE;
  int32_t scope = 0;
};

struct MixedDotFeatures {
  int32_t sType = 1000673000;
  void* pNext = nullptr;
  VkBool32 f16_into_f32 = VK_FALSE;
  VkBool32 f16_into_f16 = VK_FALSE;
  VkBool32 bf16 = VK_FALSE;
  VkBool32 f8_into_f32 = VK_FALSE;
};

}  // namespace gannet::vulkan
