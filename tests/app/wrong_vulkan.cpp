// Stands in for the Vulkan loader. In each shader that declares the SPIR-V capability whose number
// is WRONG_CAPABILITY, it turns every product of floats into a sum.
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>
#include <vector>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

namespace {

constexpr uint32_t op_capability = 17, op_add = 129, op_multiply = 133;

PFN_vkCreateShaderModule real_create = nullptr;

VkResult create_wrong(VkDevice device, const VkShaderModuleCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  std::vector<uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  const uint32_t wanted = std::atoi(std::getenv("WRONG_CAPABILITY"));
  bool has_it = false;
  // After five words of header, each instruction starts with its length and its code.
  for (size_t at = 5; at < words.size(); at += words[at] >> 16) {
    const uint32_t op = words[at] & 0xFFFF;
    has_it |= op == op_capability && words[at + 1] == wanted;
    if (has_it && op == op_multiply) words[at] -= op_multiply - op_add;
  }
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = words.data();
  return real_create(device, &changed, allocator, module);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static const auto real = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(REAL_LOADER, RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr"));
  const PFN_vkVoidFunction function = real(instance, name);
  if (std::string_view(name) != "vkCreateShaderModule") return function;
  real_create = reinterpret_cast<PFN_vkCreateShaderModule>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(create_wrong);
}
