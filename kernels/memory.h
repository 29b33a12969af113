// What a device holds, and how commands point into it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernels/formats/format.h"

namespace gannet {

// Bytes on one device. Each back end derives its own.
class Buffer {
 public:
  explicit Buffer(size_t bytes) : bytes_(bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_;
};

// A matrix as GGUF stores it: `rows` rows of `columns` weights, end to end. Or a stack of them, one
// for each expert.
struct HostMatrix {
  Format format = Format::F32;
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> data;
  std::shared_ptr<const void> owner;  // A device that reads `data` in place keeps a copy of this.
  int count = 1;
  size_t stride = 0;          // Bytes from one matrix of a stack to the next.
  std::vector<float> scales;  // Each matrix's products are multiplied by its own. Empty for ones.
  size_t number = 0;          // Among its model's matrices.
};

// A matrix on one device, in a layout that only that device knows.
class Weight {
 public:
  explicit Weight(const HostMatrix& matrix)
      : format(matrix.format),
        rows(matrix.rows),
        columns(matrix.columns),
        count(matrix.count),
        scales(matrix.scales) {}
  Weight(const Weight&) = delete;
  Weight& operator=(const Weight&) = delete;
  virtual ~Weight() = default;

  float scale(int index = 0) const { return scales.empty() ? 1 : scales[index]; }

  const Format format;
  const int rows;
  const int columns;
  const int count;
  const std::vector<float> scales;
};

// Activations: one row of f32 values a token. `offset` and `stride` count floats, and are multiples
// of four. A view with no buffer is an absent operand.
struct View {
  Buffer* buffer = nullptr;
  size_t offset = 0;
  int rows = 0;
  int width = 0;
  int stride = 0;

  explicit operator bool() const { return buffer != nullptr; }
};

// f32 constants of a model, which fill their buffer: a norm's weights, a bias, convolution taps.
struct Vector {
  Buffer* buffer = nullptr;

  int size() const { return int(buffer->bytes() / sizeof(float)); }
  explicit operator bool() const { return buffer != nullptr; }
};

}  // namespace gannet
