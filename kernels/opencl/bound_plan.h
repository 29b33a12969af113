#pragma once

#include "kernels/opencl/command_buffer.h"

namespace gannet::opencl {

// A program whose kernels are bound once. A run writes the step's position and tokens, enqueues the
// kernels, and waits once.
class BoundPlan : public Plan {
 public:
  BoundPlan(const Context& context, Programs& programs, gpu::Program program);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan() override;

  bool run(const Step& step) override;
  std::vector<KernelTime> profile(const Step& step) override;

 private:
  void write_step(const Step& step);
  void enqueue(size_t submission) const;

  const Context& context_;
  gpu::Program program_;
  std::vector<int32_t> step_words_;
  std::vector<BoundKernel> kernels_;
  std::vector<std::span<const BoundKernel>> submissions_;
  std::vector<CommandBuffer> command_buffers_;  // One a submission, if the device has them.
};

}  // namespace gannet::opencl
