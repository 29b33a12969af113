// The formats whose integers come from a table. formats.h explains the interface, and
// kernels/reference/blocks.cpp the layouts.
#pragma once

#include "kernels/cpu/simd/formats.h"
#include "kernels/formats/codebooks.h"

namespace gannet::cpu::GANNET_ISA {

// The levels that the first (0) or the second (1) nibble of each byte picks, plus `zero`.
GANNET_INLINE Words look_up_nibbles(const int8_t (&levels)[16], int zero, Words bytes, int nibble) {
  return look_up_bytes(load<Table>(levels) + uint8_t(zero), byte_field(bytes, 4 * nibble, 4));
}

struct [[gnu::packed]] IQ4_NL : Traits<Family::Small, 8, byte_zero, 0> {
  Words nibbles[4];
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return look_up_nibbles(iq4_levels, zero, nibbles[i % 4], i / 4);
  }
  GANNET_INLINE Floats scale(int /*group*/) const { return widen(d); }
};

struct [[gnu::packed]] IQ4_XS : Traits<Family::Large, 8, byte_zero> {
  Words d_and_tops;
  Words factors;
  Words nibbles[32];

  GANNET_INLINE Words quants(int i) const {
    return look_up_nibbles(iq4_levels, zero, nibbles[i / 8 * 4 + i % 4], i / 4 % 2);
  }
  GANNET_INLINE Floats scale() const { return widen_half(d_and_tops, 0); }
  GANNET_INLINE Scaled factor(int group) const {
    return as_factor(Ints((factors >> 4 * group & 15) | (d_and_tops >> (12 + 2 * group) & 48)) -
                     32);
  }
};

struct [[gnu::packed]] MXFP4 : Traits<Family::Small, 5, 12, 0> {
  static constexpr int odd_bytes = 1;
  Words nibbles[4];
  int8_t exponents[lanes];

  GANNET_INLINE Words quants(int i) const {
    return look_up_nibbles(fp4_levels, zero, nibbles[i % 4], i / 4);
  }
  GANNET_INLINE Floats scale(int /*group*/) const {
    return Floats((load_bytes(exponents) & 255) << 23) * 0.5f;
  }
};

struct [[gnu::packed]] NVFP4 : Traits<Family::Small, 5, 12> {
  static constexpr int block_size = 64;
  static constexpr int group_size = 16;
  Words scales;
  Words nibbles[8];

  GANNET_INLINE Words quants(int i) const {
    return look_up_nibbles(fp4_levels, zero, nibbles[i / 4 * 2 + i % 2], i / 2 % 2);
  }
  // Its bits are those of an f16 that is 256 times smaller.
  GANNET_INLINE Floats scale(int group) const {
    const Words bits = scales >> 8 * group & 127;
    return widen_half(bits == 127 ? Words{} : bits << 7, 0) * 128.0f;
  }
};

// A block of indices into a codebook, whose fields are named by their bit offsets after the f16.
template <int Bits, int Zero, int OddAt, int Count>
struct [[gnu::packed]] Indexed : Traits<Family::Large, Bits, Zero, OddAt> {
  static constexpr bool unrolled = false;
  Words words[Count];

  GANNET_INLINE Words field(unsigned first, int count) const {
    return words[first / 32] >> first % 32 & ((1U << count) - 1);
  }
  GANNET_INLINE Scaled odd_factor(int first, int count) const {
    return as_factor(Ints(2 * field(first, count) + 1));
  }
  // The first (0) or the second (1) four of eight signs, of which seven are stored.
  GANNET_INLINE Words even_signs(int first, int half) const {
    const Words seven = field(first, 7);
    if (half == 0) return seven & 15;
    const Words folded = (seven ^ seven >> 4) & 15;
    return seven >> 4 | ((0x6996 << 3) >> folded & 8);  // Bit n of 0x6996 is n's parity.
  }
  // No magnitude is zero, so no byte carries into the next.
  GANNET_INLINE static Words negate_some(Words magnitudes, Words four_signs) {
    const Words ones = fifth_bits(four_signs, 0) >> 4;
    return from_signed((magnitudes ^ ((ones << 8) - ones)) + ones);
  }
  // Eight times the entry's values, moved by one: 0 to 18, about a zero of 9.
  GANNET_INLINE static Words moved_entry(Words index, int half, Words down) {
    return (gather(&iq1_s_codebook, 2 * index + half) << 3) + ((down - 1) & 0x02020202);
  }
};

struct [[gnu::packed]] IQ2_XXS : Indexed<8, byte_zero, 0, 16> {
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    const Words index = field(i / 8 * 64 + i / 2 % 4 * 8, 8);
    return negate_some(gather(&iq2_xxs_codebook, 2 * index + i % 2),
                       even_signs(i / 8 * 64 + 32 + i / 2 % 4 * 7, i % 2));
  }
  GANNET_INLINE Floats scale() const { return widen(d) / 8; }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(64 * group + 60, 4); }
};

struct [[gnu::packed]] IQ2_XS : Indexed<8, byte_zero, 0, 18> {
  static constexpr int group_size = 16;
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return negate_some(gather(&iq2_xs_codebook, 2 * field(i / 2 * 16, 9) + i % 2),
                       even_signs(i / 2 * 16 + 9, i % 2));
  }
  GANNET_INLINE Floats scale() const { return widen(d) / 8; }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(512 + 4 * group, 4); }
};

struct [[gnu::packed]] IQ2_S : Indexed<8, byte_zero, 0, 20> {
  static constexpr int group_size = 16;
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    const Words index = field(i / 2 * 8, 8) | field(512 + i / 2 * 2, 2) << 8;
    return negate_some(gather(&iq2_s_codebook, 2 * index + i % 2), field(256 + 4 * i, 4));
  }
  GANNET_INLINE Floats scale() const { return widen(d) / 8; }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(576 + 4 * group, 4); }
};

struct [[gnu::packed]] IQ3_XXS : Indexed<8, byte_zero, 0, 24> {
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    return negate_some(gather(&iq3_xxs_codebook, field(8 * i, 8)),
                       even_signs(512 + i / 8 * 32 + i / 2 % 4 * 7, i % 2));
  }
  GANNET_INLINE Floats scale() const { return widen(d) / 4; }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(512 + 32 * group + 28, 4); }
};

struct [[gnu::packed]] IQ3_S : Indexed<8, byte_zero, 0, 27> {
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    const Words index = field(8 * i, 8) | field(512 + i, 1) << 8;
    return negate_some(gather(&iq3_s_codebook, index), field(576 + 4 * i, 4));
  }
  GANNET_INLINE Floats scale() const { return widen(d); }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(832 + 4 * group, 4); }
};

struct [[gnu::packed]] IQ1_S : Indexed<5, 9, 0, 12> {
  Halves d;

  GANNET_INLINE Words quants(int i) const {
    const int rest = 256 + i / 8 * 16;
    return moved_entry(field(i / 2 * 8, 8) | field(rest + i / 2 % 4 * 3, 3) << 8, i % 2,
                       field(rest + 15, 1));
  }
  GANNET_INLINE Floats scale() const { return widen(d) / 8; }
  GANNET_INLINE Scaled factor(int group) const { return odd_factor(256 + 16 * group + 12, 3); }
};

struct [[gnu::packed]] IQ1_M : Indexed<5, 9, -1, 14> {
  static constexpr int group_size = 16;

  GANNET_INLINE Words quants(int i) const {
    const int rest = 256 + i / 2 * 4;
    return moved_entry(field(i / 2 * 8, 8) | field(rest, 3) << 8, i % 2, field(rest + 3, 1));
  }
  GANNET_INLINE Floats scale() const {
    const Words bits =
        field(396, 4) | field(412, 4) << 4 | field(428, 4) << 8 | field(444, 4) << 12;
    return widen_half(bits, 0) / 8;
  }
  GANNET_INLINE Scaled factor(int group) const {
    return odd_factor(384 + group / 4 * 16 + group % 4 * 3, 3);
  }
};

}  // namespace gannet::cpu::GANNET_ISA
