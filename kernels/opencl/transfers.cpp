#include "kernels/opencl/transfers.h"

#include <bit>

#include "kernels/base/arithmetic.h"

namespace gannet::opencl {

Transfers::~Transfers() { unpin(); }

// Pinning only what is used matters most under Oclgrind, which after each kernel clears 48 bytes
// of its own for each byte of every buffer.
void Transfers::widen_lanes(size_t bytes) {
  if (bytes <= lane_bytes_) return;
  unpin();
  constexpr std::string_view action = "pin memory for transfers";
  const size_t lane = std::min(std::bit_ceil(bytes), widest_lane), all = sent_.size() * lane;
  pinned_ = make(action, cl().CreateBuffer, context_.handle(), CL_MEM_ALLOC_HOST_PTR, all, nullptr);
  cl_int status = CL_SUCCESS;
  mapped_ = static_cast<std::byte*>(cl().EnqueueMapBuffer(context_.queue(), pinned_.get(), CL_TRUE,
                                                          CL_MAP_READ | CL_MAP_WRITE, 0, all, 0,
                                                          nullptr, nullptr, &status));
  check(status, action);
  lane_bytes_ = lane;
}

void Transfers::unpin() {
  if (lane_bytes_ == 0) return;
  cl().EnqueueUnmapMemObject(context_.queue(), pinned_.get(), mapped_, 0, nullptr, nullptr);
  cl().Finish(context_.queue());
  pinned_.reset();
  lane_bytes_ = 0;
}

cl_mem Transfers::handle_of(const Buffer& buffer) const {
  return context_.buffer_at(gpu::address_of(&buffer));
}

void Transfers::send(const Buffer& to, size_t offset, size_t bytes,
                     const gpu::GpuDevice::Producer& produce) {
  widen_lanes(bytes);
  const size_t lane = turn_++ % sent_.size();
  std::byte* pinned = mapped_ + lane * lane_bytes_;
  wait_for(sent_[lane]);
  produce(pinned);
  cl_event done = nullptr;
  check(cl().EnqueueWriteBuffer(context_.queue(), handle_of(to), CL_FALSE, offset, bytes, pinned, 0,
                                nullptr, &done),
        "write to the GPU");
  sent_[lane].reset(done);
  check(cl().Flush(context_.queue()), "write to the GPU");
}

void Transfers::read(const Buffer& from, size_t offset, std::span<std::byte> to) {
  for (size_t done = 0; done < to.size(); done += widest_lane) {
    const size_t bytes = std::min(widest_lane, to.size() - done);
    widen_lanes(bytes);
    check(cl().EnqueueReadBuffer(context_.queue(), handle_of(from), CL_TRUE, offset + done, bytes,
                                 mapped_, 0, nullptr, nullptr),
          "read from the GPU");
    std::memcpy(&to[done], mapped_, bytes);
  }
}

void Transfers::clear(const Buffer& buffer, size_t offset, size_t bytes) {
  if (bytes == 0) return;
  const cl_uint zero = 0;
  check(cl().EnqueueFillBuffer(context_.queue(), handle_of(buffer), &zero, sizeof zero, offset,
                               round_up(bytes, sizeof zero), 0, nullptr, nullptr),
        "clear memory");
}

}  // namespace gannet::opencl
