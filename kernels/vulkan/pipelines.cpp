#include "kernels/vulkan/pipelines.h"

#include <fmt/format.h>

#include "kernels/base/parallel.h"
#include "kernels/gpu/disk_cache.h"
#include "kernels/vulkan/shaders.h"

namespace gannet::vulkan {
namespace {

constexpr size_t most_cache_bytes = 32 << 20;  // A larger cache is begun afresh.

std::string cache_key(const VkPhysicalDeviceProperties& gpu) {
  return fmt::format("Vulkan {} {} {} {:02x}", gpu.vendorID, gpu.deviceID, gpu.driverVersion,
                     fmt::join(gpu.pipelineCacheUUID, ""));
}

}  // namespace

Pipelines::Pipelines(const Context& context)
    : context_(context), cache_key_(cache_key(context.adapter().report.properties)) {
  std::string saved = gpu::read_cached(cache_key_);
  if (saved.size() > most_cache_bytes) saved.clear();
  saved_bytes_ = saved.size();
  cache_ = context.make(vkCreatePipelineCache, vkDestroyPipelineCache,
                        VkPipelineCacheCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                                  nullptr, 0, saved.size(), saved.data()},
                        "make a pipeline cache");
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, gpu::Arguments::most_bytes};
  layout_ = context.make(
      vkCreatePipelineLayout, vkDestroyPipelineLayout,
      VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                 .pushConstantRangeCount = 1,
                                 .pPushConstantRanges = &arguments},
      "make a pipeline layout");
}

void Pipelines::prepare(std::span<const gpu::Launch> launches) {
  for (const gpu::Launch& launch : launches) pipelines_.try_emplace(launch.kernel);
  std::vector<decltype(pipelines_)::pointer> missing;
  for (auto& entry : pipelines_) {
    if (!entry.second) missing.push_back(&entry);
  }
  if (missing.empty()) return;
  const int count = int(missing.size());
  run_in_parallel(count, count, [&](int i) { missing[i]->second = compile(missing[i]->first); });
  save_cache();
}

void Pipelines::dispatch(VkCommandBuffer commands, const gpu::Launch& launch) const {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.at(launch.kernel).get());
  vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, launch.arguments.size,
                     launch.arguments.words.data());
  vkCmdDispatch(commands, launch.grid[0], launch.grid[1], launch.grid[2]);
}

Owned<VkPipeline> Pipelines::compile(const gpu::Kernel& kernel) const {
  const std::string action = "compile the kernel " + kernel.name;
  const Adapter& adapter = context_.adapter();
  const std::span<const uint32_t> code = shader_code(kernel.name);
  const auto module =
      context_.make(vkCreateShaderModule, vkDestroyShaderModule,
                    VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr,
                                             0, code.size_bytes(), code.data()},
                    action);
  std::vector<VkSpecializationMapEntry> entries;
  std::vector<uint32_t> values;
  gpu::Constants all = kernel.constants;
#define CONSTANT(id, name) all.try_emplace(gpu::name, 0);
#include "kernels/gpu/source/constants.inc"
#undef CONSTANT
  all[gpu::SUBGROUP] = adapter.hardware.subgroup;
  for (const auto& [id, value] : all) {
    entries.push_back({id, uint32_t(values.size() * sizeof(uint32_t)), sizeof(uint32_t)});
    values.push_back(uint32_t(value));
  }
  const VkSpecializationInfo constants{uint32_t(entries.size()), entries.data(),
                                       values.size() * sizeof(uint32_t), values.data()};

  VkPipelineShaderStageCreateInfo stage{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
      .module = module.get(),
      .pName = "main",
      .pSpecializationInfo = &constants};
  if (adapter.report.features13.computeFullSubgroups != VK_FALSE) {
    stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      uint32_t(adapter.hardware.subgroup)};
  if (adapter.fixes_subgroup) chain(stage, subgroup);

  const VkComputePipelineCreateInfo create{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                           .stage = stage,
                                           .layout = layout_.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(context_.device(), cache_.get(), 1, &create, nullptr, &pipeline),
        action);
  return context_.own(pipeline, vkDestroyPipeline);
}

void Pipelines::save_cache() {
  size_t bytes = 0;
  vkGetPipelineCacheData(context_.device(), cache_.get(), &bytes, nullptr);
  if (bytes == saved_bytes_) return;
  std::string data(bytes, 0);
  if (vkGetPipelineCacheData(context_.device(), cache_.get(), &bytes, data.data()) != VK_SUCCESS) {
    return;
  }
  data.resize(bytes);
  saved_bytes_ = bytes;
  gpu::write_cached(cache_key_, data);
}

}  // namespace gannet::vulkan
