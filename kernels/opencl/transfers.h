// Moves bytes to and from the device by way of pinned memory, which a driver need not copy again.
// Only read() waits: the queue keeps the rest in order.
#pragma once

#include "kernels/gpu/gpu_device.h"
#include "kernels/opencl/context.h"

namespace gannet::opencl {

class Transfers {
 public:
  explicit Transfers(const Context& context) : context_(context) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  void send(const Buffer& to, size_t offset, size_t bytes, const gpu::GpuDevice::Producer& produce);
  void read(const Buffer& from, size_t offset, std::span<std::byte> to);
  void clear(const Buffer& buffer, size_t offset, size_t bytes);

 private:
  static constexpr size_t widest_lane = gpu::GpuDevice::most_sent_bytes;

  void widen_lanes(size_t bytes);
  void unpin();
  cl_mem handle_of(const Buffer& buffer) const;

  const Context& context_;
  Owned<cl_mem> pinned_;  // Two lanes, which sends use in turn.
  std::byte* mapped_ = nullptr;
  size_t lane_bytes_ = 0;
  std::array<Owned<cl_event>, 2> sent_;
  size_t turn_ = 0;
};

}  // namespace gannet::opencl
