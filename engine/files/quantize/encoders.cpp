// Lays fitted blocks out as bytes. kernels/reference/blocks.cpp describes each layout.
#include "engine/files/quantize/encoders.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "kernels/cpu/isa.h"
#include "kernels/reference/blocks.h"

namespace gannet::quantizing {
namespace {

// Appends the parts of one block.
class Packer {
 public:
  explicit Packer(std::byte* block) : next_(block) {}

  void half(Half value) {
    std::memcpy(next_, &value, sizeof value);
    next_ += sizeof value;
  }
  void negated_half(Half value) { half({uint16_t(value.bits ^ 0x8000)}); }
  void byte(unsigned value) { *next_++ = std::byte(value); }

  // Packs `width` bits of each number, from bit `shift` up. Numbers go in runs: each run takes the
  // lowest free bits of the same `run` bytes, until those are full.
  template <int shift, int width, int run>
  void bits(std::span<const uint8_t> numbers) {
    constexpr int runs = 8 / width;
    for (size_t first = 0; first < numbers.size(); first += runs * run) {
      for (int i = 0; i < run; ++i) {
        unsigned packed = 0;
        for (int r = 0; r < runs; ++r) {
          packed |= (numbers[first + r * run + i] >> shift & ((1u << width) - 1)) << r * width;
        }
        byte(packed);
      }
    }
  }

 private:
  std::byte* next_;
};

template <int bits, bool has_offset>
void pack_nibbles(const FittedBlock& block, Packer out) {
  const auto codes = std::span(block.codes).first(32);
  out.half(block.scale);
  if (has_offset) out.half(block.offset);
  if (bits == 5) out.bits<4, 1, 1>(codes);
  out.bits<0, 4, 16>(codes);
}

void pack_iq4_xs(const FittedBlock& block, Packer out) {
  const auto factors = std::span(block.factors).first(8);
  out.half(block.scale);
  out.bits<4, 2, 1>(factors);
  out.bits<0, 4, 1>(factors);
  out.bits<0, 4, 16>(block.codes);
}

void pack_q2_k(const FittedBlock& block, Packer out) {
  for (int g = 0; g < 16; ++g) out.byte(block.factors[g] + 16 * block.offset_factors[g]);
  out.bits<0, 2, 32>(block.codes);
  out.half(block.scale);
  out.negated_half(block.offset);
}

void pack_q3_k(const FittedBlock& block, Packer out) {
  out.bits<2, 1, 32>(block.codes);
  out.bits<0, 2, 32>(block.codes);
  out.bits<0, 4, 8>(block.factors);
  out.bits<4, 2, 4>(block.factors);
  out.half(block.scale);
}

template <int bits>
void pack_q4_k_or_q5_k(const FittedBlock& block, Packer out) {
  out.half(block.scale);
  out.negated_half(block.offset);
  for (const auto& factors : {block.factors, block.offset_factors}) {
    for (int g = 0; g < 4; ++g) out.byte(factors[g] + 64 * (factors[g + 4] / 16));
  }
  for (int g = 4; g < 8; ++g) out.byte(block.factors[g] % 16 + 16 * (block.offset_factors[g] % 16));
  if (bits == 5) out.bits<4, 1, 32>(block.codes);
  out.bits<0, 4, 32>(block.codes);
}

void pack_q6_k(const FittedBlock& block, Packer out) {
  out.bits<0, 4, 64>(block.codes);
  out.bits<4, 2, 32>(block.codes);
  for (const uint8_t factor : block.factors) out.byte(factor ^ 0x80);  // As a signed byte.
  out.half(block.scale);
}

struct Encoder {
  Format format;
  Grid grid;
  void (*pack)(const FittedBlock&, Packer);
};

// Groups, their size, levels, whether there is an offset, factors, and whether levels are IQ4's.
constexpr Encoder encoders[] = {
    {Format::Q4_0, {1, 32, 16}, pack_nibbles<4, false>},
    {Format::Q4_1, {1, 32, 16, true}, pack_nibbles<4, true>},
    {Format::Q5_0, {1, 32, 32}, pack_nibbles<5, false>},
    {Format::Q5_1, {1, 32, 32, true}, pack_nibbles<5, true>},
    {Format::IQ4_NL, {1, 32, 16, false, 0, true}, pack_nibbles<4, false>},
    {Format::IQ4_XS, {8, 32, 16, false, 64, true}, pack_iq4_xs},
    {Format::Q2_K, {16, 16, 4, true, 16}, pack_q2_k},
    {Format::Q3_K, {16, 16, 8, false, 64}, pack_q3_k},
    {Format::Q4_K, {8, 32, 16, true, 64}, pack_q4_k_or_q5_k<4>},
    {Format::Q5_K, {8, 32, 32, true, 64}, pack_q4_k_or_q5_k<5>},
    {Format::Q6_K, {16, 16, 64, false, 256}, pack_q6_k},
};

const Encoder* find_encoder(Format format) {
  const Encoder* found = std::ranges::find(encoders, format, &Encoder::format);
  return found != std::end(encoders) ? found : nullptr;
}

void encode_bf16(std::span<const float> values, std::span<std::byte> to) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    const uint16_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;  // Ties to even.
    std::memcpy(&to[2 * i], &rounded, 2);
  }
}

}  // namespace

float largest_value(Format format) {
  constexpr float largest_half = 65504;
  if (format == Format::F32 || format == Format::BF16) return std::numeric_limits<float>::max();
  if (format == Format::F16) return largest_half;
  // A fitted line may reach a little past its values.
  return format == Format::Q8_0 ? 127 * largest_half : largest_half / 4;
}

bool heeds_importance(Format format) { return find_encoder(format) != nullptr; }

void encode(Format format, std::span<const float> values, std::span<const float> importance,
            std::span<std::byte> blocks) {
  if (format == Format::BF16) return encode_bf16(values, blocks);
  const Encoder* encoder = find_encoder(format);
  if (encoder == nullptr) return quantize(format, values, blocks);
  const cpu::Kernels& kernels = cpu::choose_isa("").kernels;
  const size_t block_size = encoder->grid.block_size(), block_bytes = info(format).block_bytes;
  const size_t total = values.size() / block_size;
  std::array<FittedBlock, 64> fitted;
  for (size_t first = 0; first < total; first += fitted.size()) {
    const size_t count = std::min(fitted.size(), total - first);
    kernels.fit_blocks(encoder->grid, &values[first * block_size], &importance[first * block_size],
                       int(count), fitted.data());
    for (size_t i = 0; i < count; ++i) {
      encoder->pack(fitted[i], Packer(&blocks[(first + i) * block_bytes]));
    }
  }
}

}  // namespace gannet::quantizing
