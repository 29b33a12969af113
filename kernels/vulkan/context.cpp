#include "kernels/vulkan/context.h"

#include <algorithm>
#include <chrono>

#include "kernels/base/error.h"

namespace gannet::vulkan {
namespace {

// A blocked thread wakes 50 to 160 us late on an H100, which matters for waits as short as this.
constexpr std::chrono::milliseconds polling_time{10};

Owned<VkDevice> create_device(const Adapter& adapter, uint32_t family) {
  const bool has_matrices = adapter.hardware.has_matrices();
  const VkPhysicalDeviceFeatures features{.shaderInt64 = VK_TRUE};
  VkPhysicalDeviceVulkan11Features features11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceVulkan12Features features12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .shaderFloat16 = VkBool32(has_matrices || adapter.hardware.mixed_dot),
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = VkBool32(has_matrices),
      .vulkanMemoryModelDeviceScope =
          has_matrices ? adapter.report.features12.vulkanMemoryModelDeviceScope : VK_FALSE};
  VkPhysicalDeviceVulkan13Features features13{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .subgroupSizeControl = VkBool32(adapter.fixes_subgroup),
      .computeFullSubgroups = adapter.report.features13.computeFullSubgroups,
      .shaderIntegerDotProduct = VkBool32(adapter.hardware.integer_dot)};
  MatrixFeatures matrix{.matrices = VK_TRUE};
  MixedDotFeatures mixed_dot{.f16_into_f32 = VK_TRUE};

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo create{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                            .queueCreateInfoCount = 1,
                            .pQueueCreateInfos = &queue,
                            .pEnabledFeatures = &features};
  chain(create, features11);
  chain(create, features12);
  chain(create, features13);
  std::vector<const char*> extensions;
  if (adapter.report.is_partial) extensions.push_back(partial_extension);
  if (has_matrices) {
    extensions.push_back(matrix_extension);
    chain(create, matrix);
  }
  if (adapter.hardware.mixed_dot) {
    extensions.push_back(mixed_dot_extension);
    chain(create, mixed_dot);
  }
  create.enabledExtensionCount = uint32_t(extensions.size());
  create.ppEnabledExtensionNames = extensions.data();

  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(adapter.handle, &create, nullptr, &device), "open " + adapter.info.name);
  return {device, [](VkDevice made) { vkDestroyDevice(made, nullptr); }};
}

void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkAccessFlags writes,
             VkPipelineStageFlags to, VkAccessFlags uses) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, uses};
  vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

constexpr VkPipelineStageFlags any_stage =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags any_write = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

}  // namespace

Context::Context(Adapter adapter) : adapter_(std::move(adapter)) {
  const auto families = enumerate(VkQueueFamilyProperties{},
                                  vkGetPhysicalDeviceQueueFamilyProperties, adapter_.handle);
  // A queue without graphics, where there is one, does not hold up the desktop.
  const auto chosen = std::ranges::max_element(families, {}, [](const auto& family) {
    if ((family.queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) return 0;
    return (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0 ? 2 : 1;
  });
  const auto family = uint32_t(chosen - families.begin());
  if (chosen->timestampValidBits != 0) timestamp_mask_ = ~0ULL >> (64 - chosen->timestampValidBits);

  device_ = create_device(adapter_, family);
  vkGetDeviceQueue(device(), family, 0, &queue_);
  pool_ = make(vkCreateCommandPool, vkDestroyCommandPool,
               VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                       VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family},
               "make a command pool");
}

Submission::Submission(const Context& context)
    : context_(context),
      fence_(context.make(vkCreateFence, vkDestroyFence,
                          VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "make a fence")) {
  const VkCommandBufferAllocateInfo allocate{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             nullptr, context.pool(),
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  check(vkAllocateCommandBuffers(context.device(), &allocate, &commands_), "make a command buffer");
}

Submission::~Submission() {
  if (running_) vkQueueWaitIdle(context_.queue());
  vkFreeCommandBuffers(context_.device(), context_.pool(), 1, &commands_);
}

void Submission::record(const std::function<void(VkCommandBuffer)>& commands) {
  wait();
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands_, &begin), "record commands");
  barrier_between_any(commands_);
  commands(commands_);
  barrier(commands_, any_stage, any_write, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(vkEndCommandBuffer(commands_), "record commands");
}

void Submission::submit() {
  wait();  // A step that failed halfway may have left it running.
  const VkSubmitInfo submit{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands_};
  check(vkQueueSubmit(context_.queue(), 1, &submit, fence_.get()), "submit work");
  running_ = true;
}

void Submission::wait() {
  if (!running_) return;
  VkFence fence = fence_.get();
  VkResult status = VK_NOT_READY;
  if (context_.adapter().info.kind != DeviceInfo::Kind::Software) {
    const auto end = std::chrono::steady_clock::now() + polling_time;
    while (status == VK_NOT_READY && std::chrono::steady_clock::now() < end) {
      status = vkGetFenceStatus(context_.device(), fence);
    }
  }
  if (status == VK_NOT_READY) {
    status = vkWaitForFences(context_.device(), 1, &fence, VK_TRUE, ~0ULL);
  }
  running_ = false;
  check(status, "finish its work");
  check(vkResetFences(context_.device(), 1, &fence), "reset a fence");
}

void barrier_between_kernels(VkCommandBuffer commands) {
  constexpr VkPipelineStageFlags kernel = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  barrier(commands, kernel, VK_ACCESS_SHADER_WRITE_BIT, kernel,
          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void barrier_between_any(VkCommandBuffer commands) {
  barrier(commands, any_stage, any_write, any_stage,
          any_write | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

}  // namespace gannet::vulkan
