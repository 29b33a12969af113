// Moves bytes to, from and within the GPU. Only read() waits: the queue keeps the rest in order.
#pragma once

#include <array>
#include <functional>

#include "kernels/vulkan/memory.h"

namespace gannet::vulkan {

class Transfers {
 public:
  static constexpr size_t most_bytes = 16 << 20;  // Of one send().

  Transfers(const Context& context, Memory& memory);

  // `produce` writes the bytes where it is told, while the last send() is still on its way.
  void send(const Region& to, size_t offset, size_t bytes,
            const std::function<void(std::byte*)>& produce);
  void write(const Region& to, size_t offset, std::span<const std::byte> from);
  void read(const Region& from, size_t offset, std::span<std::byte> to);
  void copy(const Region& from, const Region& to);
  void clear(const Region& region);

 private:
  struct Lane {
    Lane(const Context& context, Memory& memory)
        : staging(memory, most_bytes, Place::Host), submission(context) {}
    Region staging;
    Submission submission;
  };

  Lane& free_lane();

  std::array<Lane, 2> lanes_;
  size_t turn_ = 0;
};

}  // namespace gannet::vulkan
