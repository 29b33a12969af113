// The extension is provisional, and headers of different ages hide it or lack it. These five
// functions have kept their parameters throughout.
#include "kernels/opencl/command_buffer.h"

#include "kernels/base/error.h"

namespace gannet::opencl {
namespace {

using SyncPoint = cl_uint;
using Create = void* (*)(cl_uint, const cl_command_queue*, const void*, cl_int*);
using Record = cl_int (*)(void*, cl_command_queue, const void*, cl_kernel, cl_uint, const size_t*,
                          const size_t*, const size_t*, cl_uint, const SyncPoint*, SyncPoint*,
                          void*);
using Act = cl_int (*)(void*);

template <typename Function>
Function find(const Context& context, const char* name) {
  void* found = cl().GetExtensionFunctionAddressForPlatform(context.adapter().platform, name);
  if (found == nullptr) fail("the OpenCL driver lacks {}: try --gpu-off command-buffers", name);
  return reinterpret_cast<Function>(found);
}

}  // namespace

CommandBuffer::CommandBuffer(const Context& context, std::span<const BoundKernel> kernels)
    : handle_(nullptr, find<Act>(context, "clReleaseCommandBufferKHR")),
      enqueue_(find<decltype(enqueue_)>(context, "clEnqueueCommandBufferKHR")) {
  constexpr std::string_view action = "record a command buffer";
  cl_command_queue queue = context.queue();
  cl_int status = CL_SUCCESS;
  handle_.reset(find<Create>(context, "clCreateCommandBufferKHR")(1, &queue, nullptr, &status));
  check(status, action);

  const auto record = find<Record>(context, "clCommandNDRangeKernelKHR");
  SyncPoint last = 0;
  for (const BoundKernel& bound : kernels) {
    const SyncPoint before = last;
    const bool is_first = &bound == kernels.data();
    check(record(handle_.get(), nullptr, nullptr, bound.kernel.get(), bound.threads.size(), nullptr,
                 bound.threads.data(), bound.group.data(), is_first ? 0 : 1,
                 is_first ? nullptr : &before, &last, nullptr),
          action);
  }
  check(find<Act>(context, "clFinalizeCommandBufferKHR")(handle_.get()), action);
}

void CommandBuffer::enqueue() const {
  check(enqueue_(0, nullptr, handle_.get(), 0, nullptr, nullptr), "run a command buffer");
}

}  // namespace gannet::opencl
