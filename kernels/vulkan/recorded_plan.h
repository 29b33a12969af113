#pragma once

#include <deque>

#include "kernels/vulkan/memory.h"
#include "kernels/vulkan/pipelines.h"

namespace gannet::vulkan {

// A program recorded once. A run writes the step's position and tokens, and submits it again.
class RecordedPlan : public Plan {
 public:
  RecordedPlan(const Context& context, Memory& memory, Pipelines& pipelines, gpu::Program program);

  bool run(const Step& step) override;
  std::vector<KernelTime> profile(const Step& step) override;

 private:
  // With `clock`, a time is written before each launch that waits, and after each submission.
  std::deque<Submission> record(VkQueryPool clock, std::vector<const gpu::Launch*>* ticks) const;
  bool submit(std::deque<Submission>& submissions, const Step& step);

  const Context& context_;
  const Pipelines& pipelines_;
  gpu::Program program_;
  Region host_step_;
  std::deque<Submission> submissions_;
};

}  // namespace gannet::vulkan
