#include "kernels/reference/blocks.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>

#include "kernels/formats/half.h"

namespace gannet {
namespace {

// A decoder turns one block into values. Without `__restrict` no compiler vectorizes it, since
// bytes may alias anything.
using Bytes = const uint8_t* __restrict;
using Values = float* __restrict;

template <typename T>
T read(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

float half_at(const uint8_t* at) { return to_float(read<Half>(at)); }

void decode_f32(Bytes block, Values out) { *out = read<float>(block); }
void decode_f16(Bytes block, Values out) { *out = half_at(block); }
void decode_bf16(Bytes block, Values out) {
  *out = std::bit_cast<float>(uint32_t(read<uint16_t>(block)) << 16);
}

// scale: f16, codes: 32 signed bytes.
void decode_q8_0(Bytes block, Values out) {
  const float scale = half_at(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * float(int8_t(block[2 + i]));
}

// scale: f16, [offset: f16], [fifth bits: u32], nibbles: 16 bytes, with value i in the low half of
// byte i and value i + 16 in the high half. Without an offset, the middle code stands for zero.
template <int bits, bool has_offset>
void decode_nibbles(Bytes block, Values out) {
  const float scale = half_at(block);
  const float offset = has_offset ? half_at(block + 2) : -scale * (1 << (bits - 1));
  const uint8_t* rest = block + (has_offset ? 4 : 2);
  const uint32_t fifths = bits == 5 ? read<uint32_t>(rest) : 0;
  const uint8_t* nibbles = rest + (bits == 5 ? 4 : 0);
  for (int i = 0; i < 16; ++i) {
    out[i] = scale * float((nibbles[i] & 15) + 16 * int((fifths >> i) & 1)) + offset;
    out[i + 16] = scale * float((nibbles[i] >> 4) + 16 * int((fifths >> (i + 16)) & 1)) + offset;
  }
}

// scale: f16, minimum: f16, factors: 12 bytes, [fifth bits: 32 bytes], nibbles: 128 bytes. Each of
// eight runs of 32 values has a six-bit factor for the scale and another for the minimum.
template <int bits>
void decode_q4_k_or_q5_k(Bytes block, Values out) {
  const uint8_t* fifths = block + 16;
  for (int run = 0; run < 8; ++run) {
    const auto factor = [&](int which) {
      const uint8_t own = block[4 + 4 * which + run % 4];
      if (run < 4) return float(own & 63);
      return float(((block[12 + run % 4] >> 4 * which) & 15) + 16 * (own >> 6));
    };
    const float scale = half_at(block) * factor(0);
    const float minimum = half_at(block + 2) * factor(1);
    const uint8_t* nibbles = block + (bits == 5 ? 48 : 16) + 32 * (run / 2);
    for (int i = 0; i < 32; ++i) {
      const int fifth = bits == 5 ? (fifths[i] >> run) & 1 : 0;
      out[32 * run + i] =
          scale * float(((nibbles[i] >> 4 * (run % 2)) & 15) + 16 * fifth) - minimum;
    }
  }
}

// nibbles: 128 bytes, top bit pairs: 64 bytes, a signed factor for each 16 values, scale: f16.
void decode_q6_k(Bytes block, Values out) {
  for (int first = 0; first < 256; first += 16) {
    const float scale = half_at(block + 208) * float(int8_t(block[192 + first / 16]));
    const uint8_t* nibbles = block + 64 * (first / 128) + first % 64;
    const uint8_t* pairs = block + 128 + 32 * (first / 128) + first % 32;
    for (int i = 0; i < 16; ++i) {
      const int low = (nibbles[i] >> 4 * (first / 64 % 2)) & 15;
      const int high = (pairs[i] >> 2 * (first / 32 % 4)) & 3;
      out[first + i] = scale * float(low + 16 * high - 32);
    }
  }
}

using Decoder = void (*)(const uint8_t*, float*);

template <Decoder decode>
void decode_all(const FormatInfo& format, const uint8_t* block, std::span<float> values) {
  for (size_t i = 0; i < values.size(); i += format.block_size, block += format.block_bytes) {
    decode(block, &values[i]);
  }
}

void store_half(float value, std::byte* at) {
  const Half half = to_half(value);
  std::memcpy(at, &half, sizeof half);
}

void encode_block(Format format, std::span<const float> values, std::byte* block) {
  const float peak = *std::ranges::max_element(values, {}, [](float x) { return std::abs(x); });
  const float scale = format == Format::Q8_0 ? std::abs(peak) / 127 : peak / -8;
  const float inverse = std::isnormal(scale) ? 1 / scale : 0;
  store_half(scale, block);
  if (format == Format::Q8_0) {
    for (int i = 0; i < 32; ++i) block[2 + i] = std::byte(std::lround(values[i] * inverse));
  } else {
    const auto code = [&](int i) { return int(std::fmin(15.0f, values[i] * inverse + 8.5f)); };
    for (int i = 0; i < 16; ++i) block[2 + i] = std::byte(code(i) + 16 * code(i + 16));
  }
}

}  // namespace

void dequantize(Format format, std::span<const std::byte> blocks, std::span<float> values) {
  const FormatInfo& layout = info(format);
  assert(is_runnable(format) && values.size() % layout.block_size == 0);
  assert(blocks.size() >= layout.row_bytes(values.size()));
  const auto* bytes = reinterpret_cast<const uint8_t*>(blocks.data());
  switch (format) {
    case Format::F32:
      return decode_all<decode_f32>(layout, bytes, values);
    case Format::F16:
      return decode_all<decode_f16>(layout, bytes, values);
    case Format::BF16:
      return decode_all<decode_bf16>(layout, bytes, values);
    case Format::Q4_0:
      return decode_all<decode_nibbles<4, false>>(layout, bytes, values);
    case Format::Q4_1:
      return decode_all<decode_nibbles<4, true>>(layout, bytes, values);
    case Format::Q5_0:
      return decode_all<decode_nibbles<5, false>>(layout, bytes, values);
    case Format::Q5_1:
      return decode_all<decode_nibbles<5, true>>(layout, bytes, values);
    case Format::Q8_0:
      return decode_all<decode_q8_0>(layout, bytes, values);
    case Format::Q4_K:
      return decode_all<decode_q4_k_or_q5_k<4>>(layout, bytes, values);
    case Format::Q5_K:
      return decode_all<decode_q4_k_or_q5_k<5>>(layout, bytes, values);
    case Format::Q6_K:
      return decode_all<decode_q6_k>(layout, bytes, values);
  }
}

void quantize(Format format, std::span<const float> values, std::span<std::byte> blocks) {
  const FormatInfo& layout = info(format);
  assert(is_cache_format(format) && values.size() % layout.block_size == 0);
  assert(blocks.size() >= layout.row_bytes(values.size()));
  std::byte* block = blocks.data();
  for (size_t i = 0; i < values.size(); i += layout.block_size, block += layout.block_bytes) {
    if (format == Format::F32) {
      std::memcpy(block, &values[i], sizeof(float));
    } else if (format == Format::F16) {
      store_half(values[i], block);
    } else {
      encode_block(format, values.subspan(i, layout.block_size), block);
    }
  }
}

}  // namespace gannet
