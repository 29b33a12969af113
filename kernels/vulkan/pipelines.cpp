#include "kernels/vulkan/pipelines.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "kernels/parallel.h"
#include "kernels/vulkan/shaders.h"

namespace gannet::vulkan {
namespace {

constexpr size_t most_cache_bytes = 32 << 20;  // A larger cache is begun afresh.

// The driver's own header versions the file, and a driver ignores one that is not its own.
std::filesystem::path cache_path(const VkPhysicalDeviceProperties& gpu) {
  const std::string name = fmt::format("vulkan-{:04x}-{:04x}.cache", gpu.vendorID, gpu.deviceID);
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != 0) return std::filesystem::path(cache) / "gannet" / name;
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::filesystem::path(home) / ".cache" / "gannet" / name;
}

std::vector<char> read_cache(const std::filesystem::path& path) {
  std::error_code absent;
  const size_t bytes = std::filesystem::file_size(path, absent);
  if (absent || bytes > most_cache_bytes) return {};
  std::vector<char> data(bytes);
  if (!std::ifstream(path, std::ios::binary).read(data.data(), std::streamsize(bytes))) return {};
  return data;
}

}  // namespace

Pipelines::Pipelines(const Context& context)
    : context_(context), cache_path_(cache_path(context.adapter().report.properties)) {
  const std::vector<char> saved = read_cache(cache_path_);
  saved_bytes_ = saved.size();
  cache_ = context.make(vkCreatePipelineCache, vkDestroyPipelineCache,
                        VkPipelineCacheCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                                  nullptr, 0, saved.size(), saved.data()},
                        "make a pipeline cache");
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, Arguments::most_bytes};
  layout_ = context.make(
      vkCreatePipelineLayout, vkDestroyPipelineLayout,
      VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                 .pushConstantRangeCount = 1,
                                 .pPushConstantRanges = &arguments},
      "make a pipeline layout");
}

void Pipelines::prepare(std::span<const Launch> launches) {
  for (const Launch& launch : launches) pipelines_.try_emplace(launch.kernel);
  std::vector<decltype(pipelines_)::pointer> missing;
  for (auto& entry : pipelines_) {
    if (!entry.second) missing.push_back(&entry);
  }
  if (missing.empty()) return;
  const int count = int(missing.size());
  run_in_parallel(count, count, [&](int i) { missing[i]->second = compile(missing[i]->first); });
  save_cache();
}

Owned<VkPipeline> Pipelines::compile(const Kernel& kernel) const {
  const std::string action = "compile the kernel " + kernel.shader;
  const std::span<const uint32_t> code = shader_code(kernel.shader);
  const auto module =
      context_.make(vkCreateShaderModule, vkDestroyShaderModule,
                    VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr,
                                             0, code.size_bytes(), code.data()},
                    action);
  std::vector<VkSpecializationMapEntry> entries;
  std::vector<uint32_t> values;
  for (const auto& [id, value] : kernel.constants) {
    entries.push_back({id, uint32_t(values.size() * sizeof(uint32_t)), sizeof(uint32_t)});
    values.push_back(uint32_t(value));
  }
  const VkSpecializationInfo constants{uint32_t(entries.size()), entries.data(),
                                       values.size() * sizeof(uint32_t), values.data()};

  const Adapter& adapter = context_.adapter();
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

  const VkComputePipelineCreateInfo create{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(context_.device(), cache_.get(), 1, &create, nullptr, &pipeline),
        action);
  return context_.own(pipeline, vkDestroyPipeline);
}

// The cache only saves time, so failing to write it is no error.
void Pipelines::save_cache() {
  size_t bytes = 0;
  vkGetPipelineCacheData(context_.device(), cache_.get(), &bytes, nullptr);
  if (cache_path_.empty() || bytes == saved_bytes_) return;
  std::vector<char> data(bytes);
  if (vkGetPipelineCacheData(context_.device(), cache_.get(), &bytes, data.data()) != VK_SUCCESS) {
    return;
  }
  saved_bytes_ = bytes;

  std::error_code ignored;
  std::filesystem::create_directories(cache_path_.parent_path(), ignored);
  const std::string partial = fmt::format("{}.{}", cache_path_.string(), getpid());
  if (std::ofstream(partial, std::ios::binary).write(data.data(), std::streamsize(bytes)).flush()) {
    std::filesystem::rename(partial, cache_path_, ignored);
  }
  std::filesystem::remove(partial, ignored);
}

}  // namespace gannet::vulkan
