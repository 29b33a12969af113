// The weight formats, each as one block of a panel: `lanes` matrix rows, one to a lane.
//
// Packing only transposes. Word i of the file's block becomes vector i, so a vector holds four
// consecutive bytes from each row, and a format here reads like the file's with wider members. An
// f16 or a byte that shares a word with nothing comes last; `odd_at` is its offset in the file.
//
// quants(i) gives the integers of columns 4i to 4i + 3, one to a byte. A weight is exactly
//   Small:  scale(group) * (q - zero) + offset()
//   Large:  scale() * factor(group) * (q - zero) - min_scale() * min(column / offset_size)
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace gannet::cpu::GANNET_ISA {

enum class Family { Float, Small, Large };

template <Family Kind, int Bits, int Zero = 0, int OddAt = -1>
struct Traits {
  static constexpr Family family = Kind;
  static constexpr int block_size = Kind == Family::Large ? 256 : Kind == Family::Small ? 32 : 8;
  static constexpr int bits = Bits;
  static constexpr int zero = Zero;
  static constexpr int odd_at = OddAt;
  static constexpr int odd_bytes = OddAt < 0 ? 0 : 2;
  static constexpr int group_size = 32;  // Columns in one integer dot product.
  static constexpr bool has_offset = false;
  static constexpr int offset_size = 32;  // Columns that share one.
  static constexpr bool unrolled = true;  // Not worth its code where table lookups set the pace.
};

// Calls `body` with each number below Count.
template <int Count, bool Unrolled, typename Body>
GANNET_INLINE void repeat(Body body) {
  if constexpr (Unrolled) {
    GANNET_UNROLL
    for (int i = 0; i < Count; ++i) body(i);
  } else {
    _Pragma("GCC unroll 1") for (int i = 0; i < Count; ++i) body(i);
  }
}

// The zero of formats whose integers are any signed byte.
constexpr int byte_zero = unsigned_weights ? 128 : 0;
GANNET_INLINE Words from_signed(Words bytes) { return bytes ^ (0x01010101U * byte_zero); }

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

// With a bit put in after its sign, a byte is the top of an f16 that is 256 times smaller. That bit
// is set only for NaN, whose other seven all are.
struct [[gnu::packed]] F8_E4M3 : Traits<Family::Float, 8> {
  static constexpr int block_size = 16;  // Packing moves four words at a time.
  Words quads[4];

  GANNET_INLINE Floats value(int column) const {
    const Words pair = quads[column / 4] >> (8 * (column % 2));
    const Words magnitudes = pair & 0x007f007f;
    const Words nans = (magnitudes + 0x00010001) & 0x00800080;
    return widen_half((pair & 0x00800080) << 8 | (magnitudes | nans) << 7, column / 2 % 2) * 256.0f;
  }
};

struct [[gnu::packed]] Q4_0 : Traits<Family::Small, 4, 8, 0> {
  Words nibbles[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const { return byte_field(nibbles[i % 4], i / 4 * 4, 4); }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
};

struct [[gnu::packed]] Q4_1 : Traits<Family::Small, 4> {
  static constexpr bool has_offset = true;
  Words d_and_m;
  Words nibbles[4];

  GANNET_INLINE Words quants(int i) const { return byte_field(nibbles[i % 4], i / 4 * 4, 4); }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen_half(d_and_m, 0); }
  GANNET_INLINE Floats offset() const { return widen_half(d_and_m, 1); }
};

struct [[gnu::packed]] Q5_0 : Traits<Family::Small, 5, 16, 0> {
  Words high;
  Words nibbles[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return byte_field(nibbles[i % 4], i / 4 * 4, 4) | fifth_bits(high, i);
  }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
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
  GANNET_INLINE Floats scale(int /*group*/) const { return widen_half(d_and_m, 0); }
  GANNET_INLINE Floats offset() const { return widen_half(d_and_m, 1) + float(zero) * scale(0); }
};

struct [[gnu::packed]] Q8_0 : Traits<Family::Small, 8, byte_zero, 0> {
  Words bytes[8];
  Halves d;

  GANNET_INLINE Words quants(int i) const { return from_signed(bytes[i]); }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
};

struct [[gnu::packed]] Q1_0 : Traits<Family::Small, 2, 1, 0> {
  static constexpr int block_size = 128;
  Words signs[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const { return fifth_bits(signs[i / 8], i % 8) >> 3; }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
};

struct [[gnu::packed]] Q2_0 : Traits<Family::Small, 2, 1, 0> {
  static constexpr int block_size = 64;
  Words codes[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    const Words four = codes[i / 4] >> (i % 4 * 8) & 255;
    const Words twos = four | four << 12;
    return (twos | twos << 6) & 0x03030303;
  }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
};

// The formats with two bits for each weight, which share a layout of them.
template <int Bits, int Zero, int OddAt, int First, int Count>
struct [[gnu::packed]] TwoBits : Traits<Family::Large, Bits, Zero, OddAt> {
  Words words[Count];

  GANNET_INLINE Words quants(int i) const {
    return byte_field(words[First + i / 32 * 8 + i % 8], i / 8 % 4 * 2, 2);
  }
};

struct [[gnu::packed]] Q2_K : TwoBits<2, 0, -1, 4, 21> {
  static constexpr int group_size = 16;
  static constexpr bool has_offset = true;
  static constexpr int offset_size = 16;

  GANNET_INLINE Floats scale() const { return widen_half(words[20], 0); }
  GANNET_INLINE Floats min_scale() const { return widen_half(words[20], 1); }
  GANNET_INLINE Scaled factor(int group) const {
    return as_factor(Ints(words[group / 4] >> (group % 4 * 8) & 15));
  }
  GANNET_INLINE Words min(int i) const { return words[i / 4] >> (i % 4 * 8 + 4) & 15; }
  GANNET_INLINE Words min_pair(int pair) const {
    return make_pairs(min(2 * pair), min(2 * pair + 1));
  }
};

struct [[gnu::packed]] Q3_K : TwoBits<3, 4, 108, 8, 27> {
  static constexpr int group_size = 16;
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return TwoBits::quants(i) | byte_field(words[i % 8], i / 8, 1, 2);
  }
  GANNET_INLINE Floats scale() const { return widen(d); }
  GANNET_INLINE Scaled factor(int group) const {
    const Words four =
        join_fields(words[24 + group / 4 % 2], group / 8, words[26], group / 4 * 2, 2);
    return as_factor(Ints(four >> (group % 4 * 8) & 255) - 32);
  }
};

struct [[gnu::packed]] TQ2_0 : TwoBits<2, 1, 64, 0, 16> {
  Halves d;

  GANNET_INLINE Floats scale() const { return widen(d); }
  GANNET_INLINE static Scaled factor(int /*group*/) { return as_factor(splat(1)); }
};

struct [[gnu::packed]] TQ1_0 : Traits<Family::Large, 2, 1, 52> {
  static constexpr bool unrolled = false;
  Words fractions[13];
  Halves d;

  // Multiplying a byte by a power of three brings one of its digits to the top.
  GANNET_INLINE Words quants(int i) const {
    using Pairs [[gnu::vector_size(4 * lanes)]] = uint16_t;
    static constexpr uint16_t powers[] = {1, 3, 9, 27, 81};
    const uint16_t power = powers[i < 40 ? i / 8 : i < 60 ? (i - 40) / 4 : i - 60];
    const auto bytes = Pairs(fractions[i < 40 ? i % 8 : i < 60 ? 8 + i % 4 : 12]);
    return Words((bytes * power & 255) * 3 >> 8 | ((bytes >> 8) * power & 255) * 3 >> 8 << 8);
  }
  GANNET_INLINE Floats scale() const { return widen(d); }
  GANNET_INLINE static Scaled factor(int /*group*/) { return as_factor(splat(1)); }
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

}  // namespace gannet::cpu::GANNET_ISA
