#include "kernels/vulkan/adapter.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/base/error.h"
#include "kernels/vulkan/shaders.h"

namespace gannet::vulkan {
namespace {

constexpr uint32_t intel_vendor = 0x8086;

bool lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](auto& each) { return each.extensionName == name; });
}

// Made once and never destroyed: some drivers take a tenth of a second over each.
VkInstance instance() {
  static VkInstance only = [] {
    if (volkInitialize() != VK_SUCCESS) fail("the loader is not installed");
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pApplicationName = "gannet",
                                        .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo create{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                .pApplicationInfo = &application};
    // The loader hides MoltenVK from a program that does not ask for drivers of its kind.
    const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    if (lists(enumerate(VkExtensionProperties{}, vkEnumerateInstanceExtensionProperties, nullptr),
              portability)) {
      create.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
      create.enabledExtensionCount = 1;
      create.ppEnabledExtensionNames = &portability;
    }
    VkInstance made = VK_NULL_HANDLE;
    check(vkCreateInstance(&create, nullptr, &made), "start");
    volkLoadInstance(made);
    return made;
  }();
  return only;
}

DriverReport ask_driver(VkPhysicalDevice gpu) {
  DriverReport r;
  vkGetPhysicalDeviceProperties(gpu, &r.properties);
  if (r.properties.apiVersion < VK_API_VERSION_1_3) return r;
  vkGetPhysicalDeviceMemoryProperties(gpu, &r.memory);
  const auto extensions =
      enumerate(VkExtensionProperties{}, vkEnumerateDeviceExtensionProperties, gpu, nullptr);
  const auto has = [&](std::string_view name) { return lists(extensions, name); };

  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  r.properties11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
  r.properties13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES;
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  chain(properties, driver);
  chain(properties, r.properties11);
  chain(properties, r.properties13);
  if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(properties, nvidia);
  if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(properties, amd);
  vkGetPhysicalDeviceProperties2(gpu, &properties);
  r.driver =
      fmt::format("{} {}, {:#x}", driver.driverName, driver.driverInfo, r.properties.driverVersion);
  r.is_partial = has(partial_extension);
  r.has_budget = has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  r.cores = int(nvidia.shaderSMCount + amd.activeComputeUnitCount);

  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  MatrixFeatures matrix;
  r.features11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
  r.features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  r.features13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
  chain(features, r.features11);
  chain(features, r.features12);
  chain(features, r.features13);
  if (has(matrix_extension)) chain(features, matrix);
  if (has(mixed_dot_extension)) chain(features, r.mixed_dot);
  vkGetPhysicalDeviceFeatures2(gpu, &features);
  r.features = features.features;

  if (matrix.matrices != VK_FALSE) {
    using List = VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*, MatrixProperties*);
    const auto list = reinterpret_cast<List>(
        vkGetInstanceProcAddr(instance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    if (list != nullptr) r.matrices = enumerate(MatrixProperties{}, list, gpu);
  }
  return r;
}

// The largest f16 shape of 8s and 16s that sums in both f32 and f16, as the shaders need.
gpu::MatrixShape matrix_shape(const std::vector<MatrixProperties>& offers) {
  using Offer = MatrixProperties;
  const auto offered = [&](gpu::MatrixShape shape, int32_t sums) {
    return std::ranges::any_of(offers, [&](const Offer& o) {
      return int(o.m) == shape.m && int(o.n) == shape.n && int(o.k) == shape.k &&
             o.left == Offer::f16 && o.right == Offer::f16 && o.addend == sums &&
             o.result == sums && o.scope == Offer::subgroup_scope;
    });
  };
  using Shape = gpu::MatrixShape;
  for (const Shape shape : {Shape{16, 16, 16}, {8, 16, 16}, {16, 8, 16}, {8, 8, 16}, {8, 8, 8}}) {
    if (offered(shape, Offer::f32) && offered(shape, Offer::f16)) return shape;
  }
  return {};
}

DeviceInfo describe(const Adapter& adapter) {
  const DriverReport& r = adapter.report;
  DeviceInfo info{.backend = "Vulkan", .description = r.properties.deviceName, .driver = r.driver};
  info.kind = r.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceInfo::Kind::Software
              : r.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                  ? DeviceInfo::Kind::DiscreteGpu
                  : DeviceInfo::Kind::IntegratedGpu;
  for (const VkMemoryHeap& heap : std::span(r.memory.memoryHeaps, r.memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    info.memory_bytes = std::max<size_t>(info.memory_bytes, heap.size);
  }
  std::vector<std::string_view> features;
  if (adapter.hardware.integer_dot) features.emplace_back("integer-dot");
  if (adapter.hardware.has_matrices()) features.emplace_back("coopmat");
  if (adapter.hardware.mixed_dot) features.emplace_back("dot2");
  info.features = fmt::format("{}", fmt::join(features, " "));
  return info;
}

}  // namespace

std::string missing_requirement(const DriverReport& r) {
  constexpr VkSubgroupFeatureFlags operations = VK_SUBGROUP_FEATURE_ARITHMETIC_BIT |
                                                VK_SUBGROUP_FEATURE_SHUFFLE_BIT |
                                                VK_SUBGROUP_FEATURE_VOTE_BIT;
  if (r.properties.apiVersion < VK_API_VERSION_1_3) return "Vulkan 1.3";
  if (r.features12.bufferDeviceAddress == VK_FALSE) return "buffer addresses";
  if (r.features.shaderInt64 == VK_FALSE) return "64-bit integers";
  if (r.features11.storageBuffer16BitAccess == VK_FALSE) return "16-bit storage";
  if ((r.properties11.subgroupSupportedOperations & operations) != operations) {
    return "subgroup arithmetic";
  }
  return r.properties11.subgroupSize < 8 ? "subgroups of 8 or more" : "";
}

Adapter choose_features(const DriverReport& r, std::span<const std::string> off) {
  const auto wanted = [&](std::string_view name, std::string_view shader) {
    return std::ranges::find(off, name) == off.end() && !shader_code(shader).empty();
  };
  const bool is_software = r.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  const bool is_discrete = r.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  const bool has_f16 = r.features12.shaderFloat16 != VK_FALSE;
  const VkPhysicalDeviceLimits& limits = r.properties.limits;

  Adapter adapter{.report = r};
  gpu::Hardware& hardware = adapter.hardware;
  adapter.fixes_subgroup =
      r.features13.subgroupSizeControl != VK_FALSE &&
      (r.properties13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  hardware.is_software = is_software;
  hardware.workgroups_share_writes = true;
  hardware.largest_buffer =
      std::min(r.properties13.maxBufferSize, r.properties11.maxMemoryAllocationSize);
  hardware.subgroup = int(r.properties11.subgroupSize);
  if (adapter.fixes_subgroup && r.properties13.minSubgroupSize <= 64) {
    hardware.subgroup = std::min(hardware.subgroup, 64);
  }
  // Intel's drivers offer 32, but the hardware runs 16 lanes, or 8 before Xe2. Those earlier GPUs
  // are reported to be slower with cooperative matrices than without.
  const bool is_intel = r.properties.vendorID == intel_vendor && !is_software;
  const bool precedes_xe2 = is_intel && r.properties13.minSubgroupSize < 16;
  if (is_intel && adapter.fixes_subgroup) hardware.subgroup = 16;
  hardware.width = hardware.subgroup;
  hardware.cores = r.cores != 0 ? r.cores : is_discrete ? 32 : is_software ? 4 : 8;
  hardware.max_threads =
      int(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]));
  if (adapter.fixes_subgroup) {
    const size_t most = size_t(r.properties13.maxComputeWorkgroupSubgroups) * hardware.subgroup;
    hardware.max_threads = int(std::min<size_t>(hardware.max_threads, most));
  }
  hardware.shared_bytes = int(limits.maxComputeSharedMemorySize);
  // A software driver is there to test the paths, fast or not.
  hardware.integer_dot =
      r.features13.shaderIntegerDotProduct != VK_FALSE &&
      wanted("integer-dot", "gemv.integer_dot") &&
      (r.properties13.integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE || is_software);
  if (has_f16 && r.features12.vulkanMemoryModel != VK_FALSE && hardware.shared_bytes >= 32768 &&
      !precedes_xe2 && wanted("coopmat", "gemm.matrices")) {
    hardware.matrix = matrix_shape(r.matrices);
  }
  hardware.mixed_dot =
      has_f16 && r.mixed_dot.f16_into_f32 != VK_FALSE && wanted("dot2", "gemm.dot2");
  adapter.info = describe(adapter);
  return adapter;
}

size_t memory_budget(const Adapter& adapter) {
  size_t bytes = adapter.info.memory_bytes;
  // A software driver's budget leaves out what the system could free.
  if (!adapter.report.has_budget || adapter.info.kind == DeviceInfo::Kind::Software) return bytes;
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  chain(memory, budget);
  vkGetPhysicalDeviceMemoryProperties2(adapter.handle, &memory);
  for (uint32_t i = 0; i < memory.memoryProperties.memoryHeapCount; ++i) {
    if (memory.memoryProperties.memoryHeaps[i].size != bytes) continue;
    return budget.heapBudget[i] - std::min(budget.heapBudget[i], budget.heapUsage[i]);
  }
  return bytes;
}

std::vector<Adapter> find_adapters(std::span<const std::string> features_off) {
  std::vector<Adapter> adapters;
  std::string reason = "no driver found a GPU";
  VkInstance vulkan = instance();
  for (VkPhysicalDevice gpu : enumerate(VkPhysicalDevice{}, vkEnumeratePhysicalDevices, vulkan)) {
    const DriverReport report = ask_driver(gpu);
    if (const std::string missing = missing_requirement(report); !missing.empty()) {
      reason = fmt::format("{} lacks {}", report.properties.deviceName, missing);
      continue;
    }
    adapters.push_back(choose_features(report, features_off));
    adapters.back().handle = gpu;
    adapters.back().info.name = fmt::format("Vulkan{}", adapters.size() - 1);
  }
  if (adapters.empty()) throw Error(reason);
  return adapters;
}

}  // namespace gannet::vulkan
