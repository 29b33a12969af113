#include "kernels/vulkan/transfers.h"

#include <algorithm>
#include <cstring>

#include "kernels/base/arithmetic.h"

namespace gannet::vulkan {
namespace {

void submit_copy(Submission& submission, const Region& from, size_t from_offset, const Region& to,
                 size_t to_offset, size_t bytes) {
  if (bytes == 0) return;
  const VkBufferCopy range{from.offset() + from_offset, to.offset() + to_offset, bytes};
  submission.record(
      [&](VkCommandBuffer c) { vkCmdCopyBuffer(c, from.buffer(), to.buffer(), 1, &range); });
  submission.submit();
}

}  // namespace

Transfers::Transfers(const Context& context, Memory& memory)
    : lanes_{Lane(context, memory), Lane(context, memory)} {}

Transfers::Lane& Transfers::free_lane() {
  Lane& lane = lanes_[turn_++ % lanes_.size()];
  lane.submission.wait();
  return lane;
}

void Transfers::send(const Region& to, size_t offset, size_t bytes,
                     const gpu::GpuDevice::Producer& produce) {
  if (to.mapped() != nullptr) {
    for (Lane& lane : lanes_) lane.submission.wait();
    return produce(to.mapped() + offset);
  }
  Lane& lane = free_lane();
  produce(lane.pinned.mapped());
  submit_copy(lane.submission, lane.pinned, 0, to, offset, bytes);
}

void Transfers::read(const Region& from, size_t offset, std::span<std::byte> to) {
  if (from.mapped() != nullptr) {
    for (Lane& lane : lanes_) lane.submission.wait();
    std::copy_n(from.mapped() + offset, to.size(), to.begin());
    return;
  }
  for (size_t done = 0; done < to.size(); done += most_bytes) {
    const size_t bytes = std::min(most_bytes, to.size() - done);
    Lane& lane = free_lane();
    submit_copy(lane.submission, from, offset + done, lane.pinned, 0, bytes);
    lane.submission.wait();
    std::memcpy(&to[done], lane.pinned.mapped(), bytes);
  }
}

void Transfers::clear(const Region& region, size_t offset, size_t bytes) {
  if (bytes == 0) return;
  submit([&](VkCommandBuffer c) {
    vkCmdFillBuffer(c, region.buffer(), region.offset() + offset, round_up(bytes, 4), 0);
  });
}

void Transfers::submit(const std::function<void(VkCommandBuffer)>& commands) {
  Submission& submission = free_lane().submission;
  submission.record(commands);
  submission.submit();
}

}  // namespace gannet::vulkan
