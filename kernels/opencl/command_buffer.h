// Kernels recorded once, through cl_khr_command_buffer.
#pragma once

#include "kernels/opencl/programs.h"

namespace gannet::opencl {

class CommandBuffer {
 public:
  CommandBuffer(const Context& context, std::span<const BoundKernel> kernels);

  void enqueue() const;  // On the context's queue, where it must have finished any earlier run.

 private:
  std::unique_ptr<void, cl_int (*)(void*)> handle_;
  cl_int (*enqueue_)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*, cl_event*);
};

}  // namespace gannet::opencl
