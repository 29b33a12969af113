// The weight formats, each as one block of a panel: `lanes` matrix rows, one to a lane.
//
// Packing only transposes. Word i of the file's block becomes vector i, so a vector holds four
// consecutive bytes from each row, and a format here reads like the file's with wider members. An
// f16 that shares a word with nothing comes last; `half_at` is its byte offset in the file's block.
//
// quants(i) gives the integers of columns 4i to 4i + 3, one to a byte. A weight is exactly
//   Small:  scale() * (q - zero) + offset()
//   Large:  scale() * factor(group) * (q - zero) - min_scale() * min(column / 32)
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace gannet::cpu::GANNET_ISA {

enum class Family { Float, Small, Large };

template <Family Kind, int Bits, int Zero = 0, int HalfAt = -1>
struct Traits {
  static constexpr Family family = Kind;
  static constexpr int block_size = Kind == Family::Large ? 256 : Kind == Family::Small ? 32 : 8;
  static constexpr int bits = Bits;
  static constexpr int zero = Zero;
  static constexpr int half_at = HalfAt;
  static constexpr int group_size = 32;  // Columns in one integer dot product.
  static constexpr bool has_offset = false;
};

// In each byte, `count` bits from bit `from`, moved to bit `to`.
GANNET_INLINE Words byte_field(Words bytes, int from, int count, int to = 0) {
#ifdef GANNET_ISA_ARM
  if (from + count == 8 && to == 0) return Words(uint8x16_t(bytes) >> from);
#endif
  const Words moved = from > to ? bytes >> (from - to) : bytes << (to - from);
  return moved & (0x01010101U * (((1U << count) - 1) << to));
}

// In each byte, the first (0) or second (1) nibble of `low`, under a field of `high`.
GANNET_INLINE Words join_fields(Words low, int nibble, Words high, int from, int count) {
#ifdef GANNET_ISA_ARM
  const auto top = uint8x16_t(byte_field(high, from, count, 4 * nibble));
  return Words(nibble == 0 ? vsliq_n_u8(uint8x16_t(low), top, 4)
                           : vsriq_n_u8(top, uint8x16_t(low), 4));
#else
  return byte_field(low, 4 * nibble, 4) | byte_field(high, from, count, 4);
#endif
}

// Bits 4i to 4i + 3, each as bit 4 of a byte of its own.
GANNET_INLINE Words fifth_bits(Words bits, int i) {
  return ((bits >> (4 * i) & 15) * 0x02040810) & 0x10101010;
}

struct [[gnu::packed]] F32 : Traits<Family::Float, 32> {
  Floats values[8];

  GANNET_INLINE Floats value(int column) const { return values[column]; }
};

struct [[gnu::packed]] F16 : Traits<Family::Float, 16> {
  Words pairs[4];

  GANNET_INLINE Floats value(int column) const { return widen_half(pairs[column / 2], column % 2); }
};

struct [[gnu::packed]] BF16 : Traits<Family::Float, 16> {
  Words pairs[4];

  GANNET_INLINE Floats value(int column) const {
    return Floats(column % 2 == 0 ? pairs[column / 2] << 16 : pairs[column / 2] & 0xffff0000);
  }
};

struct [[gnu::packed]] Q4_0 : Traits<Family::Small, 4, 8, 0> {
  Words nibbles[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const { return byte_field(nibbles[i % 4], i / 4 * 4, 4); }
  GANNET_INLINE Floats scale() const { return widen(d); }
};

struct [[gnu::packed]] Q4_1 : Traits<Family::Small, 4> {
  static constexpr bool has_offset = true;
  Words d_and_m;
  Words nibbles[4];

  GANNET_INLINE Words quants(int i) const { return byte_field(nibbles[i % 4], i / 4 * 4, 4); }
  GANNET_INLINE Floats scale() const { return widen_half(d_and_m, 0); }
  GANNET_INLINE Floats offset() const { return widen_half(d_and_m, 1); }
};

struct [[gnu::packed]] Q5_0 : Traits<Family::Small, 5, 16, 0> {
  Words high;
  Words nibbles[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return byte_field(nibbles[i % 4], i / 4 * 4, 4) | fifth_bits(high, i);
  }
  GANNET_INLINE Floats scale() const { return widen(d); }
};

// Centred on 16, so that short sums can hold a block.
struct [[gnu::packed]] Q5_1 : Traits<Family::Small, 5, 16> {
  static constexpr bool has_offset = true;
  Words d_and_m;
  Words high;
  Words nibbles[4];

  GANNET_INLINE Words quants(int i) const {
    return byte_field(nibbles[i % 4], i / 4 * 4, 4) | fifth_bits(high, i);
  }
  GANNET_INLINE Floats scale() const { return widen_half(d_and_m, 0); }
  GANNET_INLINE Floats offset() const { return widen_half(d_and_m, 1) + float(zero) * scale(); }
};

struct [[gnu::packed]] Q8_0 : Traits<Family::Small, 8, unsigned_weights ? 128 : 0, 0> {
  Words bytes[8];
  Halves d;

  GANNET_INLINE Words quants(int i) const { return bytes[i] ^ (0x01010101U * zero); }
  GANNET_INLINE Floats scale() const { return widen(d); }
};

// What Q4_K and Q5_K begin with: two f16 scales, then eight factors and eight mins of 6 bits.
template <int Bits>
struct [[gnu::packed]] ScalesAndMins : Traits<Family::Large, Bits> {
  static constexpr bool has_offset = true;
  static constexpr int group_size = Bits == 5 && short_sums ? 16 : 32;
  Words d_and_m;
  Words six_bits[3];

  GANNET_INLINE Floats scale() const { return widen_half(d_and_m, 0); }
  GANNET_INLINE Floats min_scale() const { return widen_half(d_and_m, 1); }
  GANNET_INLINE Scaled factor(int group) const {
    return as_factor(Ints(field(0, group * group_size / 32)));
  }
  GANNET_INLINE Words min(int i) const { return field(1, i); }
  GANNET_INLINE Words min_pair(int pair) const {
    return make_pairs(min(2 * pair), min(2 * pair + 1));
  }

 private:
  GANNET_INLINE Words field(int kind, int i) const {
    if (i < 4) return six_bits[kind] >> (8 * i) & 63;
    const Words four = byte_field(six_bits[2], 4 * kind, 4) | byte_field(six_bits[kind], 6, 2, 4);
    return four >> (8 * (i - 4)) & 255;
  }
};

struct [[gnu::packed]] Q4_K : ScalesAndMins<4> {
  Words nibbles[32];

  GANNET_INLINE Words quants(int i) const {
    return byte_field(nibbles[i / 16 * 8 + i % 8], i / 8 % 2 * 4, 4);
  }
};

struct [[gnu::packed]] Q5_K : ScalesAndMins<5> {
  Words high[8];
  Words nibbles[32];

  GANNET_INLINE Words quants(int i) const {
    return join_fields(nibbles[i / 16 * 8 + i % 8], i / 8 % 2, high[i % 8], i / 8, 1);
  }
};

struct [[gnu::packed]] Q6_K : Traits<Family::Large, 6, 32, 208> {
  static constexpr int group_size = 16;
  Words nibbles[32];
  Words high[16];
  Words factors[4];
  Halves d;
  Halves padding;  // Aligns the next block: 1% more to read, read 5% faster on a Zen 3.

  GANNET_INLINE Words quants(int i) const {
    return join_fields(nibbles[i / 32 * 16 + i % 16], i / 16 % 2, high[i / 32 * 8 + i % 8],
                       i / 8 % 4 * 2, 2);
  }
  GANNET_INLINE Floats scale() const { return widen(d); }
  GANNET_INLINE Scaled factor(int group) const {
    return as_factor(Ints(factors[group / 4] << (24 - group % 4 * 8)) >> 24);
  }
};

// A block of any format with its bits already picked apart, for gemm to use many times.
template <typename Block, Family = Block::family>
struct Unpacked;

template <typename Block>
struct Unpacked<Block, Family::Float> {
  Floats values[Block::block_size];

  GANNET_INLINE void fill(const Block& block) {
    GANNET_UNROLL
    for (int i = 0; i < Block::block_size; ++i) values[i] = block.value(i);
  }
  GANNET_INLINE Floats value(int column) const { return values[column]; }
};

template <typename Block>
struct Unpacked<Block, Family::Small> {
  Words bytes[8];
  Floats scales[Block::has_offset ? 2 : 1];

  GANNET_INLINE void fill(const Block& block) {
    GANNET_UNROLL
    for (int i = 0; i < 8; ++i) bytes[i] = block.quants(i);
    scales[0] = block.scale();
    if constexpr (Block::has_offset) scales[1] = block.offset();
  }
  GANNET_INLINE Words quants(int i) const { return bytes[i]; }
  GANNET_INLINE Floats scale() const { return scales[0]; }
  GANNET_INLINE Floats offset() const { return scales[1]; }
};

template <typename Block>
struct Unpacked<Block, Family::Large> {
  static constexpr int groups = 256 / Block::group_size;
  Words bytes[64];
  Scaled factors[groups];
  Words min_pairs[4];
  Floats scales[2];

  GANNET_INLINE void fill(const Block& block) {
    GANNET_UNROLL
    for (int i = 0; i < 64; ++i) bytes[i] = block.quants(i);
    GANNET_UNROLL
    for (int i = 0; i < groups; ++i) factors[i] = block.factor(i);
    scales[0] = block.scale();
    if constexpr (Block::has_offset) {
      GANNET_UNROLL
      for (int i = 0; i < 4; ++i) min_pairs[i] = block.min_pair(i);
      scales[1] = block.min_scale();
    }
  }
  GANNET_INLINE Words quants(int i) const { return bytes[i]; }
  GANNET_INLINE Scaled factor(int group) const { return factors[group]; }
  GANNET_INLINE Words min_pair(int pair) const { return min_pairs[pair]; }
  GANNET_INLINE Floats scale() const { return scales[0]; }
  GANNET_INLINE Floats min_scale() const { return scales[1]; }
};

}  // namespace gannet::cpu::GANNET_ISA
