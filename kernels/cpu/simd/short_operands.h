// gemm's operands for the formats that x86 serves worst without VNNI. Both reach the same
// integers as the plain operand, in fewer instructions.
#pragma once

#include "kernels/cpu/simd/gemm.h"

#if defined(GANNET_ISA_X86) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)

namespace gannet::cpu::GANNET_ISA {

// The low (0) or the high (1) half of each word, signed.
GANNET_INLINE Ints short_at(Words pairs, unsigned half) {
  return Ints(pairs << (16 - 16 * half)) >> 16;
}

// A Dot's lane has two halves, and scaling them ends a run of cheap steps. Here each half takes one
// of Q6_K's groups whole, so that a run is twice as long. Step i of a run has columns 2i and 2i + 1
// of both groups.
//
// A half can then overflow, if a group's inputs are more than half of their run's peak on average.
// A model's seldom are. Such a slab is marked, and takes each run in two parts.
template <>
struct Operand<Q6_K> {
  struct Slab : PromptScales {
    static constexpr int columns = 256;
    int8_t quants[columns];
    int32_t part_seeds[16];
    int32_t run_seeds[8];
    int32_t may_overflow;
  };

  template <int... i>
  GANNET_INLINE static Words in_steps(Seeds pairs, std::integer_sequence<int, i...> /*places*/) {
    return Words(__builtin_shufflevector(pairs, pairs, (i / 16 * 16 + i % 2 * 8 + i % 16 / 2)...));
  }

  static void encode(float* values, std::byte* to) {
    ByteSlab plain;
    round_slab<Kernel::Gemm>(values, plain);
    auto& slab = *reinterpret_cast<Slab*>(to);
    constexpr int vectors = Slab::columns / sizeof(Words);
    Seeds sums[vectors], sizes[vectors];
    GANNET_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const Words steps = in_steps(load<Seeds>(plain.quants + v * sizeof(Words)),
                                   std::make_integer_sequence<int, 2 * lanes>());
      store(slab.quants + v * sizeof(Words), steps);
      sums[v] = sum_bytes(steps) * uint16_t(-Q6_K::zero);
      sizes[v] = sum_bytes(byte_sizes(steps));
    }
    fold<64, 16>(sums, plus);
    std::memcpy(slab.part_seeds, sums, sizeof(slab.part_seeds));
    fold<16, 8>(sums, plus);
    std::memcpy(slab.run_seeds, sums, sizeof(slab.run_seeds));
    fold<64, 8>(sizes, plus);
    const Shorts too_large = sizes[0] > INT16_MAX / Q6_K::zero;
    slab.may_overflow = _mm256_movemask_epi8(load<__m256i>(&too_large));
    static_cast<PromptScales&>(slab) = plain;
  }
  static constexpr InputForm form = {encode, Slab::columns, sizeof(Slab)};

  Words bytes[64];
  Multiples<Ints> factors[8];
  Floats scale;

  GANNET_INLINE void fill(const Q6_K& block) {
    const auto join = [](Words low, Words high) { return (low & 0xffff) | (high & 0xffff0000); };
    GANNET_UNROLL
    for (int run = 0; run < 8; ++run) {
      GANNET_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Words first = block.quants(8 * run + i);
        const Words second = block.quants(8 * run + 4 + i);
        bytes[8 * run + 2 * i] = join(first, second << 16);
        bytes[8 * run + 2 * i + 1] = join(first >> 16, second);
      }
      factors[run].fill(Ints(join(Words(block.factor(2 * run)), Words(block.factor(2 * run + 1)))));
    }
    scale = block.scale();
  }

  GANNET_INLINE Floats weight(unsigned column) const {
    const unsigned run = column / 32, half = column / 16 % 2;
    const Ints quant = byte_at<false>(bytes[8 * run + column % 16 / 2], 2 * half + column % 2);
    return to_floats(quant - Q6_K::zero) *
           (scale * to_floats(short_at(Words(factors[run].times(1)), half)));
  }

  template <int P, int T>
  GANNET_INLINE static void add(const Operand (&weights)[P], const Slab* input, int /*index*/,
                                Floats (&sums)[T][P]) {
    int32_t may_overflow = 0;
    GANNET_UNROLL
    for (int t = 0; t < T; ++t) may_overflow |= input[t].may_overflow;
    may_overflow != 0 ? add_runs<4>(weights, input, sums) : add_runs<8>(weights, input, sums);
  }

 private:
  template <int Steps, int P, int T>
  GANNET_INLINE static void add_runs(const Operand (&weights)[P], const Slab* input,
                                     Floats (&sums)[T][P]) {
    Ints totals[T][P] = {};
    for (size_t i = 0; i < 64 / Steps; ++i) {
      Dot<6> dots[T][P];
      GANNET_FOR_TILE(t, p) {
        dots[t][p] = Dot<6>::from(Steps == 8 ? input[t].run_seeds[i] : input[t].part_seeds[i]);
      }
      GANNET_UNROLL
      for (int step = 0; step < Steps; ++step) {
        Words quants[P];
        GANNET_UNROLL
        for (int p = 0; p < P; ++p) quants[p] = opaque(weights[p].bytes[i * Steps + step]);
        GANNET_FOR_TILE(t, p) dots[t][p].add(quants[p], input[t].quants + 4 * i * Steps, step);
      }
      GANNET_FOR_TILE(t, p) {
        const size_t run = i * Steps / 8;
        totals[t][p] = dots[t][p].add_scaled(
            totals[t][p], weights[p].factors[run].times(input[t].multiples[run]));
      }
    }
    GANNET_FOR_TILE(t, p) sums[t][p] += to_floats(totals[t][p]) * weights[p].scale * input[t].unit;
  }
};

// Both sides are widened to 16 bits beforehand, which spares every step its juggling of signs. Of
// each four columns, one step takes the even two and the next the odd two.
template <typename Block>
requires(Block::family == Family::Small && Block::bits == 8) struct Operand<Block> {
  struct Slab : PromptScales {
    static constexpr int columns = 256;
    int16_t quants[2][columns / 2];  // The even columns, then the odd.
  };

  GANNET_INLINE static Words widen_bytes(Words bytes, int parity) {
    return Words(Shorts(parity == 0 ? bytes << 8 : bytes) >> 8);
  }

  static void encode(float* values, std::byte* to) {
    ByteSlab plain;
    round_slab<Kernel::Gemm>(values, plain);
    auto& slab = *reinterpret_cast<Slab*>(to);
    for (int i = 0; i < Slab::columns; i += sizeof(Words)) {
      const auto bytes = load<Words>(plain.quants + i);
      for (const int odd : {0, 1}) store(slab.quants[odd] + i / 2, widen_bytes(bytes, odd));
    }
    static_cast<PromptScales&>(slab) = plain;
  }
  static constexpr InputForm form = {encode, Slab::columns, sizeof(Slab)};

  Words pairs[16];
  Multiples<Floats> scale;

  GANNET_INLINE void fill(const Block& block) {
    GANNET_UNROLL
    for (int step = 0; step < 16; ++step)
      pairs[step] = widen_bytes(block.quants(step / 2), step % 2);
    scale.fill(block.scale(0));
  }

  GANNET_INLINE Floats weight(unsigned column) const {
    return to_floats(short_at(pairs[column / 4 * 2 + column % 2], column / 2 % 2)) * scale.times(1);
  }

  template <int P, int T>
  GANNET_INLINE static void add(const Operand (&weights)[P], const Slab* input, int index,
                                Floats (&sums)[T][P]) {
    Ints dots[T][P] = {};
    GANNET_UNROLL
    for (int step = 0; step < 16; ++step) {
      Words pairs[P];
      GANNET_UNROLL
      for (int p = 0; p < P; ++p) pairs[p] = opaque(weights[p].pairs[step]);
      GANNET_FOR_TILE(t, p) {
        const int16_t* two = input[t].quants[step % 2] + 16 * index + step / 2 * 2;
        dots[t][p] = opaque(add_pairs(dots[t][p], pairs[p], two));
      }
    }
    GANNET_FOR_TILE(t, p) {
      sums[t][p] += to_floats(dots[t][p]) * weights[p].scale.times(input[t].multiples[index]);
    }
  }
};

}  // namespace gannet::cpu::GANNET_ISA

#endif
