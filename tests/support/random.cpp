#include "tests/support/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/formats/half.h"

namespace gannet::test {
namespace {

struct Scales {
  int at;              // The byte offset of a block's f16 scale.
  float spread;        // Of a random block whose scale is 1.
  float centring = 0;  // The f16 after the scale, over the scale, that makes the mean zero.
};

Scales scales_of(Format format) {
  switch (format) {
    case Format::Q4_0:
      return {0, 4.6f};
    case Format::Q4_1:
      return {0, 4.6f, -7.5f};
    case Format::Q5_0:
      return {0, 9.2f};
    case Format::Q5_1:
      return {0, 9.2f, -15.5f};
    case Format::Q4_K:
      return {0, 258, 7.5f};
    case Format::Q5_K:
      return {0, 527, 15.5f};
    case Format::Q6_K:
      return {208, 1366};
    default:
      return {0, 74};
  }
}

template <typename T>
void put(T value, std::byte* at) {
  std::memcpy(at, &value, sizeof value);
}

}  // namespace

float Random::between(float low, float high) {
  return float(low + (double(high) - low) * double(bits_() >> 8) * 0x1p-24);
}

std::vector<float> Random::values(size_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = between(low, high);
  return values;
}

HostMatrix Random::matrix(Format format, int rows, int columns) {
  const FormatInfo& layout = info(format);
  const auto data = std::make_shared<std::vector<std::byte>>(layout.row_bytes(columns) * rows);
  const float size = 1 / std::sqrt(float(columns));
  for (size_t at = 0; at < data->size(); at += layout.block_bytes) {
    std::byte* block = &(*data)[at];
    if (layout.quantized()) {
      for (int i = 0; i < layout.block_bytes; ++i) block[i] = std::byte(bits_());
      if (format == Format::Q8_0) std::replace(block, block + 34, std::byte{128}, std::byte{0});
      const Scales scales = scales_of(format);
      const float scale = between(0.5f, 1.5f) * (below(2) == 0 ? size : -size) / scales.spread;
      put(to_half(scale), block + scales.at);
      if (scales.centring != 0) put(to_half(scale * scales.centring), block + 2);
      continue;
    }
    const float value = between(-1.75f, 1.75f) * size;
    if (format == Format::F32) put(value, block);
    if (format == Format::F16) put(to_half(value), block);
    if (format == Format::BF16) put(uint16_t(std::bit_cast<uint32_t>(value) >> 16), block);
  }
  return {format, rows, columns, *data, data};
}

}  // namespace gannet::test
