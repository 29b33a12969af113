#pragma once

#include <deque>

#include "kernels/gpu/gpu_plan.h"
#include "kernels/vulkan/memory.h"
#include "kernels/vulkan/pipelines.h"

namespace gannet::vulkan {

// A program recorded once. A run writes the step's position and tokens, and submits it again.
class RecordedPlan : public gpu::GpuPlan {
 public:
  RecordedPlan(const Context& context, Memory& memory, Pipelines& pipelines, gpu::Program lowered);

  std::vector<KernelTime> profile(const Step& step) override;

 private:
  // With `clock`, a time is written before each launch that waits, and after each submission.
  std::deque<Submission> record(VkQueryPool clock, std::vector<const gpu::Launch*>* ticks) const;
  void write_step(std::span<const int32_t> words) override;
  void submit(size_t submission) override;
  void wait_for_all_before(size_t submission) override;
  void wait_for_all() override;

  const Context& context_;
  const Pipelines& pipelines_;
  Region host_step_;
  std::deque<Submission> submissions_;
};

}  // namespace gannet::vulkan
