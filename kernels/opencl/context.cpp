#include "kernels/opencl/context.h"

#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"

namespace gannet::opencl {

Context::Context(Adapter adapter) : adapter_(std::move(adapter)), buffers_(1) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(adapter_.platform), 0};
  context_ = make("open " + adapter_.info.name, cl().CreateContext, properties, 1, &adapter_.handle,
                  nullptr, nullptr);
  queue_ = make_queue(0);
}

Context::~Context() { cl().Finish(queue()); }

Owned<cl_command_queue> Context::make_queue(cl_command_queue_properties properties) const {
  return make("make a queue", cl().CreateCommandQueue, handle(), adapter_.handle, properties);
}

void Context::finish() const { check(cl().Finish(queue()), "finish its work"); }

cl_mem Context::buffer_at(gpu::Address address) const {
  return buffers_.at(address >> offset_bits).get();
}

Region::Region(Context& context, size_t bytes) : gpu::Region(bytes), context_(context) {
  constexpr size_t mebibyte = 1 << 20;
  const std::string action = fmt::format("allocate {} MiB", divide_up(bytes, mebibyte));
  if (const size_t largest = context.adapter().hardware.largest_buffer; bytes > largest) {
    fail("OpenCL could not {}: the GPU's limit is {}", action, largest / mebibyte);
  }
  // Drivers commit memory only when it is first used, and some then swap or crash.
  if (context.held_bytes_ + bytes > context.adapter().report.memory_bytes) {
    check(CL_MEM_OBJECT_ALLOCATION_FAILURE, action);
  }
  std::vector<Owned<cl_mem>>& buffers = context.buffers_;
  number_ = std::find(buffers.begin() + 1, buffers.end(), nullptr) - buffers.begin();
  buffers.resize(std::max(buffers.size(), number_ + 1));
  buffers[number_] = make(action, cl().CreateBuffer, context.handle(), CL_MEM_READ_WRITE,
                          round_up(std::max<size_t>(bytes, 1), sizeof(cl_uint)), nullptr);
  context.held_bytes_ += bytes;
  context.peak_bytes_ = std::max(context.peak_bytes_, context.held_bytes_);
}

Region::~Region() {
  context_.buffers_[number_].reset();
  context_.held_bytes_ -= bytes();
}

}  // namespace gannet::opencl
