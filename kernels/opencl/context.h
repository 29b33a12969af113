// An opened device with its one in-order queue, and its memory.
#pragma once

#include <map>

#include "kernels/gpu/launch.h"
#include "kernels/opencl/adapter.h"

namespace gannet::opencl {

class Context {
 public:
  explicit Context(Adapter adapter);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Adapter& adapter() const { return adapter_; }
  cl_context handle() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  Owned<cl_command_queue> make_queue(cl_command_queue_properties properties) const;
  void finish() const;

  // OpenCL 1.2 has no addresses. Ours are a buffer's number above an offset, and 0 is no buffer.
  static constexpr int offset_bits = 40;
  cl_mem buffer_at(gpu::Address address) const;
  size_t peak_bytes() const { return peak_bytes_; }

 private:
  friend class Region;

  Adapter adapter_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::vector<Owned<cl_mem>> buffers_;  // By number; a free one is null.
  size_t held_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

// A buffer of its own, with whatever was there before.
class Region : public gpu::Region {
 public:
  Region(Context& context, size_t bytes);
  ~Region() override;

  gpu::Address address() const override { return gpu::Address(number_) << Context::offset_bits; }

 private:
  Context& context_;
  size_t number_;
};

}  // namespace gannet::opencl
