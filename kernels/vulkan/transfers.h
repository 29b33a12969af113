// Moves bytes to, from and within the GPU. Only read() waits: the queue keeps the rest in order.
#pragma once

#include <array>
#include <functional>

#include "kernels/gpu/gpu_device.h"
#include "kernels/vulkan/memory.h"

namespace gannet::vulkan {

class Transfers {
 public:
  static constexpr size_t most_bytes = gpu::GpuDevice::most_sent_bytes;

  Transfers(const Context& context, Memory& memory);

  void send(const Region& to, size_t offset, size_t bytes, const gpu::GpuDevice::Producer& produce);
  void read(const Region& from, size_t offset, std::span<std::byte> to);
  void clear(const Region& region, size_t offset, size_t bytes);
  void submit(const std::function<void(VkCommandBuffer)>& commands);

 private:
  struct Lane {
    Lane(const Context& context, Memory& memory)
        : pinned(memory, most_bytes, Place::Host), submission(context) {}
    Region pinned;
    Submission submission;
  };

  Lane& free_lane();

  std::array<Lane, 2> lanes_;
  size_t turn_ = 0;
};

}  // namespace gannet::vulkan
