// Compiles kernels when they are first needed, and keeps the driver's work on disk.
#pragma once

#include <span>

#include "kernels/gpu/launch.h"
#include "kernels/vulkan/context.h"

namespace gannet::vulkan {

class Pipelines {
 public:
  explicit Pipelines(const Context& context);

  void prepare(std::span<const gpu::Launch> launches);  // Compiles the new ones, on many threads.
  void dispatch(VkCommandBuffer commands, const gpu::Launch& launch) const;  // A prepared one.

 private:
  Owned<VkPipeline> compile(const gpu::Kernel& kernel) const;
  void save_cache();

  const Context& context_;
  std::string cache_key_;
  size_t saved_bytes_ = 0;
  Owned<VkPipelineCache> cache_;
  Owned<VkPipelineLayout> layout_;
  std::map<gpu::Kernel, Owned<VkPipeline>> pipelines_;
};

}  // namespace gannet::vulkan
