// The instruction set layer for NEON, dotprod and i8mm: see portable.h for its interface.
#pragma once

#include <arm_neon.h>

#include "kernels/cpu/simd/types.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int tile_panels = 2;
constexpr int tile_tokens = 4;
constexpr int gemv_tokens = 4;
constexpr int float_tile_vectors = 4;
constexpr bool unsigned_weights = false;
constexpr bool short_sums = false;

template <typename Vector>
GANNET_INLINE void make_opaque(Vector& value) {
  asm volatile("" : "+w"(value));
}

GANNET_INLINE Floats widen(Halves halves) { return vcvt_f32_f16(vreinterpret_f16_u16(halves)); }
GANNET_INLINE Floats widen_half(Words words, int half) {
  return widen(half == 0 ? vmovn_u32(words) : vshrn_n_u32(words, 16));
}
GANNET_INLINE Halves narrow(Floats values) { return vreinterpret_u16_f16(vcvt_f16_f32(values)); }

GANNET_INLINE Ints load_bytes(const int8_t* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(load<int32_t>(from))))));
}

GANNET_INLINE void store_bytes(int8_t* to, Ints values) {
  const int16x4_t shorts = vmovn_s32(values);
  store(to, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
}

GANNET_INLINE Words load_quads(const std::byte* const* rows, size_t offset) {
  return load<Words>(rows[0] + offset);
}

GANNET_INLINE Words look_up_bytes(Table table, Words bytes) {
  return Words(vqtbl1q_u8(table, uint8x16_t(bytes)));
}

using Seeds = Ints;
GANNET_INLINE Ints seed_values(Seeds seeds) { return seeds; }
GANNET_INLINE Seeds sum_bytes(Words bytes) { return vpaddlq_s16(vpaddlq_s8(int8x16_t(bytes))); }

using Scaled = Ints;
GANNET_INLINE Ints as_factor(Ints values) { return values; }
GANNET_INLINE Ints factor_values(Ints factors) { return factors; }
GANNET_INLINE Ints add_factors(Ints a, Ints b) { return a + b; }

// The four firsts, then the four seconds.
GANNET_INLINE Words make_pairs(Words first, Words second) {
  return Words(vuzp1q_u16(uint16x8_t(first), uint16x8_t(second)));
}
GANNET_INLINE Ints add_pairs(Ints to, Words pairs, const int16_t* input) {
  const int16x4_t both = vreinterpret_s16_s32(vdup_n_s32(load<int32_t>(input)));
  to = vmlal_lane_s16(to, vget_low_s16(int16x8_t(pairs)), both, 0);
  return vmlal_high_lane_s16(to, int16x8_t(pairs), both, 1);
}

#ifdef __ARM_FEATURE_DOTPROD

template <int Bits>
struct Dot {
  Ints sums;

  GANNET_INLINE static Dot from(int32_t seed) { return {splat(seed)}; }
  // One load of the input serves four steps.
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    const int8x16_t bytes = load<int8x16_t>(input + step / 4 * 16);
    if (step % 4 == 0) sums = vdotq_laneq_s32(sums, int8x16_t(weights), bytes, 0);
    if (step % 4 == 1) sums = vdotq_laneq_s32(sums, int8x16_t(weights), bytes, 1);
    if (step % 4 == 2) sums = vdotq_laneq_s32(sums, int8x16_t(weights), bytes, 2);
    if (step % 4 == 3) sums = vdotq_laneq_s32(sums, int8x16_t(weights), bytes, 3);
  }
  GANNET_INLINE Ints total() const { return sums; }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const { return to + sums * factor; }
};

#else

// Each of a row's four columns has a 16-bit sum. It holds eight products with weights of 5 bits, or
// four with weights of 6, which is a group in either case.
template <int Bits>
struct Dot {
  int16x8_t first_rows, last_rows;
  Ints sums;

  GANNET_INLINE static Dot from(int32_t seed) { return {int16x8_t{}, int16x8_t{}, splat(seed)}; }
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    const auto bytes = int8x16_t(splat(load<int32_t>(input + 4 * step)));
    first_rows = vmlal_s8(first_rows, vget_low_s8(int8x16_t(weights)), vget_low_s8(bytes));
    last_rows = vmlal_high_s8(last_rows, int8x16_t(weights), bytes);
    if constexpr (Bits == 8) {
      sums = vpadalq_s16(sums, vpaddq_s16(first_rows, last_rows));
      first_rows = last_rows = int16x8_t{};
    }
  }
  GANNET_INLINE Ints total() const {
    if constexpr (Bits == 8) return sums;
    return sums + vpaddq_s32(vpaddlq_s16(first_rows), vpaddlq_s16(last_rows));
  }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const { return to + total() * factor; }
};

#endif

}  // namespace gannet::cpu::GANNET_ISA
