// The plain definition of each command, over host memory.
#pragma once

#include <span>
#include <vector>

#include "kernels/base/arithmetic.h"
#include "kernels/device.h"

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

// Imitates what right kernels do to the input of a product, a route or attention's scores.
struct Rounding {
  // If not 0, each run of so many values becomes multiples of its greatest magnitude over 127.
  int run_length = 0;
  // If not 0, each value first moves as far as floats' rounding can move it, up or down at random.
  uint32_t seed = 0;
  // Whether the outliers of OutlierRule stay as they are, and out of their runs.
  bool spares_outliers = false;
};

// Those of small steps and GPUs, and the two of the CPU's gemm.
constexpr Rounding roundings_to_8_bits[] = {{.run_length = 32},
                                            {.run_length = 32, .spares_outliers = true},
                                            {.run_length = 256, .spares_outliers = true}};

// The command's buffers are HostBuffers, and its weights HostWeights.
void run(const Command& command, const Step& step, const Rounding& rounding = {});

}  // namespace gannet::reference
