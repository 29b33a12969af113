// The plain definition of each command, over host memory.
#pragma once

#include <span>
#include <vector>

#include "kernels/base/arithmetic.h"
#include "kernels/device.h"
#include "kernels/reference/rounding.h"

namespace gannet::reference {

class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(size_t bytes) : Buffer(bytes), floats_(divide_up(bytes, sizeof(float))) {}

  static std::span<float> floats(Buffer* buffer) {
    return static_cast<HostBuffer*>(buffer)->floats_;
  }
  static std::span<std::byte> contents(Buffer& buffer) {
    return std::as_writable_bytes(floats(&buffer)).first(buffer.bytes());
  }
  static std::span<const std::byte> contents(const Buffer& buffer) {
    const std::span<const float> all = static_cast<const HostBuffer&>(buffer).floats_;
    return std::as_bytes(all).first(buffer.bytes());
  }

 private:
  std::vector<float> floats_;
};

struct HostWeight : Weight {
  explicit HostWeight(const HostMatrix& source) : Weight(source), matrix(source) {}
  const HostMatrix matrix;
};

// The command's buffers are HostBuffers, and its weights HostWeights.
void run(const Command& command, const Step& step, const Rounding& rounding = {});

}  // namespace gannet::reference
