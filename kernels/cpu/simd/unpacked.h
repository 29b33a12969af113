// A block of any format with its bits already picked apart, for gemm to use many times.
//
// Each group's scale or factor is there times every multiple that the input may have. A token then
// picks its own by address, which costs no arithmetic.
#pragma once

#include "kernels/cpu/simd/formats.h"
#include "kernels/prompt_rounding.h"

namespace gannet::cpu::GANNET_ISA {

// Byte `place` of each word, as a signed or an unsigned number.
template <bool Signed>
GANNET_INLINE Ints byte_at(Words bytes, unsigned place) {
  return Signed ? Ints(bytes << (24 - 8 * place)) >> 24 : Ints(bytes >> (8 * place) & 255);
}

GANNET_INLINE Floats add_factors(Floats a, Floats b) { return a + b; }

template <typename Factor>
class Multiples {
 public:
  GANNET_INLINE void fill(Factor factor) {
    values_[0] = factor;
    GANNET_UNROLL
    for (int i = 1; i < most_scale_multiple; ++i) values_[i] = add_factors(values_[i - 1], factor);
  }
  GANNET_INLINE Factor times(ptrdiff_t multiple) const { return values_[multiple - 1]; }

 private:
  Factor values_[most_scale_multiple];
};

// VNNI scales a Dot with two instructions, but with one if it fits 16 bits, as Q4_K's nearly always
// do. That makes a Xeon's prompts 5% faster.
template <typename Block>
constexpr bool has_short_dots =
    std::conjunction_v<std::is_same<Scaled, Floats>, std::is_same<Block, Q4_K>>;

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
  static constexpr int groups = Block::block_size / Block::group_size;
  Words bytes[Block::block_size / 4];
  Multiples<Floats> scales[groups];
  Floats offsets;

  GANNET_INLINE void fill(const Block& block) {
    GANNET_UNROLL
    for (int i = 0; i < Block::block_size / 4; ++i) bytes[i] = block.quants(i);
    GANNET_UNROLL
    for (int i = 0; i < groups; ++i) scales[i].fill(block.scale(i));
    if constexpr (Block::has_offset) offsets = block.offset();
  }
  GANNET_INLINE Words quants(int i) const { return bytes[i]; }
  GANNET_INLINE Floats scale(int group) const { return scales[group].times(1); }
  GANNET_INLINE Floats offset() const { return offsets; }
};

template <typename Block>
struct Unpacked<Block, Family::Large> {
  static constexpr int groups = 256 / Block::group_size;
  using Factor = std::conditional_t<has_short_dots<Block>, Ints, Scaled>;
  Words bytes[64];
  Multiples<Factor> factors[groups];
  Words min_pairs[128 / Block::offset_size];
  Floats scales[2];

  GANNET_INLINE void fill(const Block& block) {
    repeat<8, Block::unrolled>([&](int run) GANNET_INLINE_LAMBDA {
      GANNET_UNROLL
      for (int i = 0; i < 8; ++i) bytes[8 * run + i] = block.quants(8 * run + i);
    });
    GANNET_UNROLL
    for (int i = 0; i < groups; ++i) {
      factors[i].fill(__builtin_convertvector(block.factor(i), Factor));
    }
    scales[0] = block.scale();
    if constexpr (Block::has_offset) {
      GANNET_UNROLL
      for (int i = 0; i < 128 / Block::offset_size; ++i) min_pairs[i] = block.min_pair(i);
      scales[1] = block.min_scale();
    }
  }
  GANNET_INLINE Words quants(int i) const { return bytes[i]; }
  GANNET_INLINE Factor factor(int group) const { return factors[group].times(1); }
  GANNET_INLINE Words min(unsigned i) const {
    static constexpr int16_t only[2][2] = {{1, 0}, {0, 1}};
    return Words(add_pairs(Ints{}, min_pairs[i / 2], only[i % 2]));
  }
  GANNET_INLINE Words min_pair(int pair) const { return min_pairs[pair]; }
  GANNET_INLINE Floats scale() const { return scales[0]; }
  GANNET_INLINE Floats min_scale() const { return scales[1]; }
};

}  // namespace gannet::cpu::GANNET_ISA
