#include "tests/support/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/formats/half.h"

namespace gannet::test {
namespace {

struct Scales {
  Format format;
  int at;              // The byte offset of a block's f16 scale.
  float spread;        // Of a random block whose scale is 1.
  float centring = 0;  // The f16 after the scale, over the scale, that makes the mean zero.
};

using enum Format;

constexpr Scales all_scales[] = {
    {Q1_0, 0, 1},      {Q2_0, 0, 1.2f},         {Q4_0, 0, 4.6f},       {Q4_1, 0, 4.6f, -7.5f},
    {Q5_0, 0, 9.2f},   {Q5_1, 0, 9.2f, -15.5f}, {Q8_0, 0, 74},         {Q2_K, 80, 14, 1.5f},
    {Q3_K, 108, 43},   {Q4_K, 0, 258, 7.5f},    {Q5_K, 0, 527, 15.5f}, {Q6_K, 208, 1366},
    {IQ1_S, 0, 7},     {IQ1_M, 48, 7},          {IQ2_XXS, 0, 55},      {IQ2_XS, 0, 55},
    {IQ2_S, 0, 55},    {IQ3_XXS, 0, 150},       {IQ3_S, 0, 140},       {IQ4_NL, 0, 68},
    {IQ4_XS, 0, 1250}, {TQ1_0, 52, 0.8f},       {TQ2_0, 64, 1.2f},     {MXFP4, 0, 2.9f},
    {NVFP4, 0, 2.9f},
};

const Scales& scales_of(Format format) {
  return *std::ranges::find(all_scales, format, &Scales::format);
}

template <typename T>
void put(T value, std::byte* at) {
  std::memcpy(at, &value, sizeof value);
}

}  // namespace

void set_scales(Format format, float scale, float offset, std::byte* block) {
  block += scales_of(format).at;
  if (format == MXFP4) {
    *block = std::byte(127 + std::lround(std::log2(std::abs(scale))));
  } else if (format == NVFP4) {
    // Each of the four keeps its lowest bit, so that they differ.
    const int code = to_half(std::abs(scale) / 256).bits >> 7;
    for (int i = 0; i < 4; ++i) block[i] = std::byte(code) ^ (block[i] & std::byte{1});
  } else if (format == IQ1_M) {
    for (int i = 0; i < 4; ++i) {
      block[2 * i + 1] =
          (block[2 * i + 1] & std::byte{15}) | std::byte(to_half(scale).bits >> 4 * i << 4);
    }
  } else {
    put(to_half(scale), block);
    if (scales_of(format).centring != 0) put(to_half(offset), block + 2);
  }
}

float f8_scale(int columns) { return 1 / (100 * std::sqrt(float(columns))); }

float Random::between(float low, float high) {
  return float(low + (double(high) - low) * double(bits_() >> 8) * 0x1p-24);
}

std::vector<float> Random::values(size_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = between(low, high);
  return values;
}

HostMatrix Random::matrix(Format format, int rows, int columns, int count) {
  const FormatInfo& layout = info(format);
  const auto data =
      std::make_shared<std::vector<std::byte>>(layout.row_bytes(columns) * rows * count);
  const float size = 1 / std::sqrt(float(columns));
  for (size_t at = 0; at < data->size(); at += layout.block_bytes) {
    std::byte* block = &(*data)[at];
    if (layout.quantized()) {
      for (int i = 0; i < layout.block_bytes; ++i) block[i] = std::byte(bits_());
      if (format == Format::Q8_0) std::replace(block, block + 34, std::byte{128}, std::byte{0});
      const Scales& scales = scales_of(format);
      const float scale = between(0.5f, 1.5f) * (below(2) == 0 ? size : -size) / scales.spread;
      set_scales(format, scale, scale * scales.centring, block);
      continue;
    }
    if (format == Format::F8_E4M3) {
      *block = std::byte(below(127) + 128 * below(2));  // Any but NaN.
      continue;
    }
    const float value = between(-1.75f, 1.75f) * size;
    if (format == Format::F32) put(value, block);
    if (format == Format::F16) put(to_half(value), block);
    if (format == Format::BF16) put(uint16_t(std::bit_cast<uint32_t>(value) >> 16), block);
  }
  return {format, rows, columns, *data, data, count, data->size() / count};
}

}  // namespace gannet::test
