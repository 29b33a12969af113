#pragma once

#include "kernels/gpu/gpu_plan.h"
#include "kernels/opencl/command_buffer.h"

namespace gannet::opencl {

// A program whose kernels are bound once. A run writes the step's position and tokens, enqueues the
// kernels, and waits once.
class BoundPlan : public gpu::GpuPlan {
 public:
  BoundPlan(const Context& context, Programs& programs, gpu::Program lowered);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan() override;

  std::vector<KernelTime> profile(const Step& step) override;

 private:
  void write_step(std::span<const int32_t> words) override;
  void submit(size_t submission) override;
  void wait_for_all_before(size_t submission) override;
  void wait_for_all() override;

  const Context& context_;
  Owned<cl_event> running_;  // The end of the submission that the GPU is at work on.
  std::vector<BoundKernel> kernels_;
  std::vector<std::span<const BoundKernel>> submissions_;
  std::vector<CommandBuffer> command_buffers_;  // One a submission, if the device has them.
};

}  // namespace gannet::opencl
