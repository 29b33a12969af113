// gemm by i8mm, whose one instruction multiplies two tokens by two rows over eight columns.
//
// Operands are rearranged where they lie, once, and the rest of gemm does not notice. Sums come out
// tangled: for an even token t, entry t of a tile has tokens t and t + 1 by a panel's first two
// rows, and entry t + 1 has the same tokens by its last two.
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace gannet::cpu::GANNET_ISA {

// The loops over a tile of T tokens by P panels.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare.
#define GANNET_FOR_TILE(t, p) \
  GANNET_UNROLL for (int t = 0; t < T; ++t) GANNET_UNROLL for (int p = 0; p < P; ++p)
// NOLINTEND(bugprone-macro-parentheses)

#ifdef __ARM_FEATURE_MATMUL_INT8

template <int T>
constexpr bool paired = T > 1;

// The low (0) or the high (1) halves of two vectors.
GANNET_INLINE Ints join_halves(Ints a, Ints b, int half) {
  return Ints(half == 0 ? vzip1q_s64(int64x2_t(a), int64x2_t(b))
                        : vzip2q_s64(int64x2_t(a), int64x2_t(b)));
}

// Each two vectors become eight signed columns of the first two rows, then of the last two.
template <size_t Count>
GANNET_INLINE void pair_weights(Words (&quants)[Count], int zero) {
  for (size_t i = 0; i < Count; i += 2) {
    const auto first = Words(uint8x16_t(quants[i]) - uint8_t(zero));
    const auto second = Words(uint8x16_t(quants[i + 1]) - uint8_t(zero));
    quants[i] = vzip1q_u32(first, second);
    quants[i + 1] = vzip2q_u32(first, second);
  }
}

// Vector i as it was before pair_weights, but signed.
GANNET_INLINE Words unpaired(const Words* quants, unsigned i) {
  const Words* two = quants + i / 2 * 2;
  return i % 2 == 0 ? vuzp1q_u32(two[0], two[1]) : vuzp2q_u32(two[0], two[1]);
}

// Of each 16 columns, the even token gets the first eight of both tokens, and the odd one the rest.
template <size_t Count>
GANNET_INLINE void pair_tokens(int8_t (&even)[Count], int8_t (&odd)[Count]) {
  for (size_t i = 0; i < Count; i += 16) {
    const Ints a = load<Ints>(even + i);
    const Ints b = load<Ints>(odd + i);
    store(even + i, join_halves(a, b, 0));
    store(odd + i, join_halves(a, b, 1));
  }
}

// Adds the products of 8 * steps columns, from the weights' vector `first` and the input's
// `column`.
template <typename Source, typename Slab, typename Sum, int P, int T>
GANNET_INLINE void dot_pairs(const Source (&weights)[P], int first, const Slab* input, int column,
                             int steps, Sum (&dots)[T][P]) {
  GANNET_UNROLL
  for (int step = 0; step < steps; ++step) {
    GANNET_FOR_TILE(t, p) {
      const int8_t* tokens = input[t / 2 * 2 + step % 2].quants + column + step / 2 * 16;
      const Words rows = weights[p].quants(first + 2 * step + t % 2);
      dots[t][p].sums = vmmlaq_s32(dots[t][p].sums, load<int8x16_t>(tokens), int8x16_t(rows));
    }
  }
}

// The even and the odd token's factors for each row, in the order of entry t's tangled sums.
GANNET_INLINE Scaled tangle(Scaled even, Scaled odd, int t) {
  return join_halves(even, odd, t % 2);
}

template <typename Sum, int P, int T>
GANNET_INLINE void untangle(Sum (&sums)[T][P]) {
  GANNET_FOR_TILE(t, p) {
    if (t % 2 == 1) continue;
    const auto first = std::bit_cast<Ints>(sums[t][p]);
    const auto second = std::bit_cast<Ints>(sums[t + 1][p]);
    sums[t][p] = Sum{join_halves(first, second, 0)};
    sums[t + 1][p] = Sum{join_halves(first, second, 1)};
  }
}

#else

// Where this is false the functions above are named only in discarded statements.
template <int T>
constexpr bool paired = false;

#endif

}  // namespace gannet::cpu::GANNET_ISA
