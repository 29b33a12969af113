#include "kernels/reference/blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>

#include "kernels/formats/codebooks.h"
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

// A sign, four bits of exponent and three of fraction. It has no infinity, and one NaN a sign.
void decode_f8_e4m3(Bytes block, Values out) {
  const int code = *block & 0x7f;
  const float magnitude = float((code < 8 ? code : 8 + code % 8) << std::max(code / 8, 1)) / 1024;
  *out = code == 0x7f ? NAN : *block < 0x80 ? magnitude : -magnitude;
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

// Field `index` of an array of `width`-bit fields, the lowest bits first. None spans two bytes.
int field(const uint8_t* bytes, int width, int index) {
  return (bytes[index * width / 8] >> index * width % 8) & ((1 << width) - 1);
}

// Each of 32 bytes has two bits for each of four runs of 32 values; then 32 more do.
int spread_pair(const uint8_t* bytes, int i) {
  return field(bytes + 32 * (i / 128) + i % 32, 2, i / 32 % 4);
}

// The low nibbles of `run` bytes, then their high ones, and so on.
int split_nibble(const uint8_t* bytes, int run, int i) {
  return field(bytes + i / (2 * run) * run + i % run, 4, i / run % 2);
}

// The formats below are defined value by value: each function gives value i of a block.

float q1_0(Bytes block, int i) { return half_at(block) * float(2 * field(block + 2, 1, i) - 1); }
float q2_0(Bytes block, int i) { return half_at(block) * float(field(block + 2, 2, i) - 1); }
float tq2_0(Bytes block, int i) { return half_at(block + 64) * float(spread_pair(block, i) - 1); }

// A byte is a fraction whose digits in base three are the codes: of 32 bytes, then 16, then 4.
float tq1_0(Bytes block, int i) {
  const auto [first, at, run] = i < 160   ? std::array{0, 0, 32}
                                : i < 240 ? std::array{160, 32, 16}
                                          : std::array{240, 48, 4};
  int fraction = block[at + (i - first) % run];
  for (int digit = 0; digit < (i - first) / run; ++digit) fraction = fraction * 3 % 256;
  const int code = fraction * 3 / 256;
  return half_at(block + 52) * float(code - 1);
}

// For each 16 values a factor and a minimum: 16 bytes, codes: 64 bytes, scale: f16, minimum: f16.
float q2_k(Bytes block, int i) {
  return half_at(block + 80) * float(field(block + i / 16, 4, 0) * spread_pair(block + 16, i)) -
         half_at(block + 82) * float(field(block + i / 16, 4, 1));
}

// third bits: 32 bytes, low bits: 64 bytes, six-bit factors for each 16 values: 12 bytes, scale.
float q3_k(Bytes block, int i) {
  const int run = i / 16;
  const int factor =
      split_nibble(block + 96, 8, run) + 16 * field(block + 104 + run % 4, 2, run / 4);
  const int code = spread_pair(block + 32, i) + 4 * field(block + i % 32, 1, i / 32);
  return half_at(block + 108) * float((factor - 32) * (code - 4));
}

float iq4_nl(Bytes block, int i) {
  return half_at(block) * float(iq4_levels[split_nibble(block + 2, 16, i)]);
}

// scale: f16, the factors' top two bits: 2 bytes, their low four: 4 bytes, nibbles.
float iq4_xs(Bytes block, int i) {
  const int factor = field(block + 4, 4, i / 32) + 16 * field(block + 2, 2, i / 32) - 32;
  return half_at(block) * float(factor * iq4_levels[split_nibble(block + 8, 16, i)]);
}

// exponent: 1 byte, nibbles.
float mxfp4(Bytes block, int i) {
  return std::ldexp(float(fp4_levels[split_nibble(block + 1, 16, i)]), block[0] - 128);
}

// For each 16 values a scale, with four bits of exponent and three of fraction; nibbles.
float nvfp4(Bytes block, int i) {
  const int scale = block[i / 16] == 0x7f ? 0 : block[i / 16] & 0x7f;
  const int mantissa = scale < 8 ? scale : 8 + scale % 8;
  return std::ldexp(float(mantissa * fp4_levels[split_nibble(block + 4, 8, i)]),
                    std::max(scale / 8, 1) - 11);
}

// The IQ2 and IQ3 formats: a magnitude from a codebook, an odd factor and a sign.
float signed_entry(float scale, unsigned factor, int magnitude, unsigned signs, int i) {
  return scale * float(int(2 * factor + 1) * ((signs >> i % 8 & 1) != 0 ? -magnitude : magnitude));
}

// Seven signs, and an eighth that makes the number of minuses even.
unsigned even_signs(unsigned bits) { return bits % 128 + std::popcount(bits % 128) % 2 * 128; }

// scale, then for each 32 values four indices and a word of signs under a factor.
float iq2_xxs(Bytes block, int i) {
  const uint8_t* run = block + 2 + 8 * (i / 32);
  const auto word = read<uint32_t>(run + 4);
  return signed_entry(half_at(block) / 8, word >> 28,
                      iq2_xxs_codebook.entries[run[i / 8 % 4]][i % 8],
                      even_signs(word >> 7 * (i / 8 % 4)), i);
}

// scale, a nine-bit index under signs for each 8 values: 64 bytes, factors: 8 bytes.
float iq2_xs(Bytes block, int i) {
  const auto code = read<uint16_t>(block + 2 + 2 * (i / 8));
  return signed_entry(half_at(block) / 8, field(block + 66, 4, i / 16),
                      iq2_xs_codebook.entries[code % 512][i % 8], even_signs(code / 512), i);
}

// scale, indices: 32 bytes, signs: 32 bytes, the indices' top bits: 8 bytes, factors: 8 bytes.
float iq2_s(Bytes block, int i) {
  const int index = block[2 + i / 8] + 256 * field(block + 66, 2, i / 8);
  return signed_entry(half_at(block) / 8, field(block + 74, 4, i / 16),
                      iq2_s_codebook.entries[index][i % 8], block[34 + i / 8], i);
}

// scale, indices: 64 bytes, a word of signs under a factor for each 32 values.
float iq3_xxs(Bytes block, int i) {
  const auto word = read<uint32_t>(block + 66 + 4 * (i / 32));
  return signed_entry(half_at(block) / 4, word >> 28,
                      iq3_xxs_codebook.entries[block[2 + i / 4]][i % 4],
                      even_signs(word >> 7 * (i / 8 % 4)), i);
}

// scale, indices: 64 bytes, their top bits: 8 bytes, signs: 32 bytes, factors: 4 bytes.
float iq3_s(Bytes block, int i) {
  const int index = block[2 + i / 4] + 256 * field(block + 66, 1, i / 4);
  return signed_entry(half_at(block), field(block + 106, 4, i / 32),
                      iq3_s_codebook.entries[index][i % 4], block[74 + i / 8], i);
}

// The IQ1 formats: -1, 0 or 1 from a codebook, moved up or down by an eighth.
float moved_entry(float scale, int factor, int index, bool down, int i) {
  return scale * float(2 * factor + 1) *
         (float(iq1_s_codebook.entries[index][i % 8] - 1) + (down ? -0.125f : 0.125f));
}

// scale, indices: 32 bytes, and for each 32 values 16 bits: the indices' tops, a factor, the move.
float iq1_s(Bytes block, int i) {
  const auto rest = read<uint16_t>(block + 34 + 2 * (i / 32));
  const int index = block[2 + i / 8] + 256 * (rest >> 3 * (i / 8 % 4) & 7);
  return moved_entry(half_at(block), rest >> 12 & 7, index, rest >= 0x8000, i);
}

// indices: 32 bytes, their tops and moves: 16 bytes, and four times four factors under a nibble of
// the scale.
float iq1_m(Bytes block, int i) {
  Half scale{};
  for (int k = 0; k < 4; ++k) scale.bits |= field(block + 48, 4, 4 * k + 3) << 4 * k;
  const int factor = read<uint16_t>(block + 48 + 2 * (i / 64)) >> 3 * (i / 16 % 4) & 7;
  const int rest = field(block + 32, 4, i / 8);
  return moved_entry(to_float(scale), factor, block[i / 8] + 256 * (rest % 8), rest >= 8, i);
}

using Decoder = void (*)(const FormatInfo& format, const uint8_t* block, std::span<float> values);

template <void (*decode)(const uint8_t*, float*)>
void by_blocks(const FormatInfo& format, const uint8_t* block, std::span<float> values) {
  const size_t size = format.block_size, bytes = format.block_bytes;
  for (size_t i = 0; i < values.size(); i += size, block += bytes) decode(block, &values[i]);
}

template <float (*value)(const uint8_t*, int)>
void by_values(const FormatInfo& format, const uint8_t* block, std::span<float> values) {
  for (size_t at = 0; at < values.size(); at += format.block_size, block += format.block_bytes) {
    for (int i = 0; i < format.block_size; ++i) values[at + i] = value(block, i);
  }
}

constexpr std::pair<Format, Decoder> decoders[] = {
    {Format::F32, by_blocks<decode_f32>},
    {Format::F16, by_blocks<decode_f16>},
    {Format::BF16, by_blocks<decode_bf16>},
    {Format::F8_E4M3, by_blocks<decode_f8_e4m3>},
    {Format::Q4_0, by_blocks<decode_nibbles<4, false>>},
    {Format::Q4_1, by_blocks<decode_nibbles<4, true>>},
    {Format::Q5_0, by_blocks<decode_nibbles<5, false>>},
    {Format::Q5_1, by_blocks<decode_nibbles<5, true>>},
    {Format::Q8_0, by_blocks<decode_q8_0>},
    {Format::Q4_K, by_blocks<decode_q4_k_or_q5_k<4>>},
    {Format::Q5_K, by_blocks<decode_q4_k_or_q5_k<5>>},
    {Format::Q6_K, by_blocks<decode_q6_k>},
    {Format::Q1_0, by_values<q1_0>},
    {Format::Q2_0, by_values<q2_0>},
    {Format::Q2_K, by_values<q2_k>},
    {Format::Q3_K, by_values<q3_k>},
    {Format::IQ1_S, by_values<iq1_s>},
    {Format::IQ1_M, by_values<iq1_m>},
    {Format::IQ2_XXS, by_values<iq2_xxs>},
    {Format::IQ2_XS, by_values<iq2_xs>},
    {Format::IQ2_S, by_values<iq2_s>},
    {Format::IQ3_XXS, by_values<iq3_xxs>},
    {Format::IQ3_S, by_values<iq3_s>},
    {Format::IQ4_NL, by_values<iq4_nl>},
    {Format::IQ4_XS, by_values<iq4_xs>},
    {Format::TQ1_0, by_values<tq1_0>},
    {Format::TQ2_0, by_values<tq2_0>},
    {Format::MXFP4, by_values<mxfp4>},
    {Format::NVFP4, by_values<nvfp4>},
};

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
  const auto* row = std::ranges::find(decoders, format, &std::pair<Format, Decoder>::first);
  row->second(layout, reinterpret_cast<const uint8_t*>(blocks.data()), values);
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
