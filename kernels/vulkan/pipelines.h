// Compiles kernels when they are first needed, and keeps the driver's work on disk.
#pragma once

#include <filesystem>
#include <span>

#include "kernels/vulkan/launch.h"

namespace gannet::vulkan {

class Pipelines {
 public:
  explicit Pipelines(const Context& context);

  void prepare(std::span<const Launch> launches);  // Compiles the new kernels, on many threads.
  VkPipeline find(const Kernel& kernel) const { return pipelines_.at(kernel).get(); }
  VkPipelineLayout layout() const { return layout_.get(); }

 private:
  Owned<VkPipeline> compile(const Kernel& kernel) const;
  void save_cache();

  const Context& context_;
  std::filesystem::path cache_path_;  // Empty if there is nowhere to keep it.
  size_t saved_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
  Owned<VkPipelineLayout> layout_;
  std::map<Kernel, Owned<VkPipeline>> pipelines_;
};

}  // namespace gannet::vulkan
