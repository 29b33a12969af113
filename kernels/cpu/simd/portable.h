// The instruction set layer in plain vector arithmetic. It is the twin of x86.h and arm.h, and the
// place where their common interface is explained.
#pragma once

#include "kernels/cpu/simd/types.h"
#include "kernels/formats/half.h"

namespace gannet::cpu::GANNET_ISA {

// gemm keeps sums for so many vectors of rows, by so many tokens, in registers.
constexpr int tile_panels = 2;
constexpr int tile_tokens = 2;
constexpr int gemv_tokens = 2;  // That share each unpacked vector of weights, in a small step.
// Float products take so many vectors of columns at once.
constexpr int float_tile_vectors = 2;
// Whether Dot can take weights from 128 to 255, and so takes no negative ones.
constexpr bool unsigned_weights = false;
// Whether Dot sums weights of under 8 bits in 16-bit halves, each of which must hold its result.
constexpr bool short_sums = false;

// Hides a value from the optimizer.
template <typename Vector>
GANNET_INLINE void make_opaque(Vector& value) {
  asm volatile("" : "+m"(value));
}

// The f16 in the low (0) or high (1) half of each word.
GANNET_INLINE Floats widen_half(Words words, int half) {
  const Words bits = words >> (16 * half);
  const Words magnitude = (bits & 0x7fff) << 13;
  const Words finite = Words(Floats(magnitude) * 0x1p112f);
  return Floats((magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : finite) | (bits >> 15 << 31));
}

GANNET_INLINE Floats widen(Halves halves) {
  return widen_half(__builtin_convertvector(halves, Words), 0);
}

GANNET_INLINE Halves narrow(Floats values) {
  Halves halves{};
  for (int i = 0; i < lanes; ++i) halves[i] = to_half(values[i]).bits;
  return halves;
}

// A signed byte for each lane.
GANNET_INLINE Ints load_bytes(const int8_t* from) {
  return Ints{from[0], from[1], from[2], from[3]};
}

GANNET_INLINE void store_bytes(int8_t* to, Ints values) {
  for (int i = 0; i < lanes; ++i) to[i] = int8_t(values[i]);
}

// Four words from each of lanes / 4 rows.
GANNET_INLINE Words load_quads(const std::byte* const* rows, size_t offset) {
  return load<Words>(rows[0] + offset);
}

// The entry that each byte, which is under 16, picks.
GANNET_INLINE Words look_up_bytes(Table table, Words bytes) {
  Table picked{};
  for (int i = 0; i < 16; ++i) picked[i] = table[Table(bytes)[i]];
  return Words(picked);
}

using Shorts [[gnu::vector_size(4 * lanes)]] = int16_t;

GANNET_INLINE Ints low_shorts(Shorts values) { return Ints(Words(values) << 16) >> 16; }
GANNET_INLINE Ints high_shorts(Shorts values) { return Ints(values) >> 16; }

// The sum of each word's four signed bytes, in the form in which Dot keeps its sums.
using Seeds = Ints;
GANNET_INLINE Ints seed_values(Seeds seeds) { return seeds; }
GANNET_INLINE Seeds sum_bytes(Words bytes) {
  const Shorts pairs = (Shorts(bytes << 8) >> 8) + (Shorts(bytes) >> 8);
  return low_shorts(pairs) + high_shorts(pairs);
}

// What Dot::add_scaled adds to, and a small signed integer in the form in which it multiplies.
using Scaled = Ints;
GANNET_INLINE Ints as_factor(Ints values) { return values; }
GANNET_INLINE Ints factor_values(Ints factors) { return factors; }
GANNET_INLINE Ints add_factors(Ints a, Ints b) { return a + b; }

// A running dot product for each lane, of weights of `Bits` bits with signed bytes.
template <int Bits>
struct Dot {
  Ints sums;

  // Starts from one lane of some Seeds.
  GANNET_INLINE static Dot from(int32_t seed) { return {splat(seed)}; }
  // Adds the products of each lane's four weights with input[4 * step] and the three after it.
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    const Words bytes = Words(splat(load<int32_t>(input + 4 * step)));
    const Shorts pairs = (Shorts(weights << 8) >> 8) * (Shorts(bytes << 8) >> 8) +
                         (Shorts(weights) >> 8) * (Shorts(bytes) >> 8);
    sums += low_shorts(pairs) + high_shorts(pairs);
  }
  GANNET_INLINE Ints total() const { return sums; }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const { return to + sums * factor; }
};

// Two small positive integers for each lane, and their dot product with input[0] and input[1].
GANNET_INLINE Words make_pairs(Words first, Words second) { return first | second << 16; }
GANNET_INLINE Ints add_pairs(Ints to, Words pairs, const int16_t* input) {
  return to + Ints(pairs & 0xffff) * input[0] + Ints(pairs >> 16) * input[1];
}

}  // namespace gannet::cpu::GANNET_ISA
