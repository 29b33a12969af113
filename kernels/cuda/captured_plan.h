#pragma once

#include "kernels/cuda/modules.h"
#include "kernels/gpu/gpu_plan.h"

namespace gannet::cuda {

// A program whose submissions are each captured once, as a graph that a step launches whole.
class CapturedPlan : public gpu::GpuPlan {
 public:
  CapturedPlan(const Context& context, Modules& modules, gpu::Program lowered);

  std::vector<KernelTime> profile(const Step& step) override;

 private:
  void write_step(std::span<const int32_t> words) override;
  void submit(size_t submission) override;
  void wait_for_all_before(size_t submission) override;
  void wait_for_all() override;

  Owned<ReadyGraph> capture(std::span<const Dispatch> dispatches) const;

  const Context& context_;
  const Modules& modules_;
  std::vector<std::vector<Dispatch>> submissions_;
  std::vector<Owned<ReadyGraph>> graphs_;  // One a submission, unless they are turned off.
  Owned<Event> running_;                   // The end of the submission that the GPU is at work on.
};

}  // namespace gannet::cuda
