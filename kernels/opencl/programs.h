// Builds kernels when they are first needed, and keeps the driver's work on disk.
#pragma once

#include "kernels/opencl/context.h"

namespace gannet::opencl {

// A kernel with its arguments set, ready to be enqueued any number of times.
struct BoundKernel {
  Owned<cl_kernel> kernel;
  std::array<size_t, 3> threads;  // In all.
  std::array<size_t, 3> group;

  void enqueue(cl_command_queue queue, cl_event* done = nullptr) const;
};

class Programs {
 public:
  explicit Programs(const Context& context) : context_(context) {}

  void prepare(std::span<const gpu::Launch> launches);  // Builds the new ones, on many threads.
  BoundKernel bind(const gpu::Launch& launch) const;    // A prepared one.

 private:
  Owned<cl_program> build(const gpu::Launch& launch) const;
  Owned<cl_program> load(const std::string& binary) const;  // Null if the driver refuses it.

  const Context& context_;
  std::map<gpu::Kernel, Owned<cl_program>> programs_;
};

}  // namespace gannet::opencl
