// The instruction set layer for AVX2 and AVX-512, with or without VNNI: see portable.h for its
// interface.
#pragma once

#include <immintrin.h>

#include "kernels/cpu/simd/types.h"

namespace gannet::cpu::GANNET_ISA {

template <typename Vector>
GANNET_INLINE void make_opaque(Vector& value) {
  asm volatile("" : "+v"(value));
}

#if GANNET_LANES == 16

// Measured on a Zen 4, where a broadcast costs as much as a whole vector's load.
constexpr int tile_panels = 4;
constexpr int tile_tokens = 3;
constexpr int gemv_tokens = 4;
constexpr int float_tile_vectors = 4;

// The forms with a full mask are the plain instructions. GCC 12 warns falsely about the others.
constexpr __mmask16 all_lanes = 0xffff;

GANNET_INLINE Floats widen(Halves halves) {
  return _mm512_maskz_cvtph_ps(all_lanes, __m256i(halves));
}

GANNET_INLINE Floats widen_half(Words words, int half) {
  return widen(__builtin_convertvector(words >> (16 * half), Halves));
}

GANNET_INLINE Halves narrow(Floats values) {
  return Halves(_mm512_maskz_cvtps_ph(all_lanes, values, _MM_FROUND_TO_NEAREST_INT));
}

GANNET_INLINE Ints load_bytes(const int8_t* from) {
  return Ints(_mm512_maskz_cvtepi8_epi32(all_lanes, load<__m128i>(from)));
}

GANNET_INLINE void store_bytes(int8_t* to, Ints values) {
  store(to, _mm512_maskz_cvtepi32_epi8(all_lanes, __m512i(values)));
}

GANNET_INLINE Words load_quads(const std::byte* const* rows, size_t offset) {
  __m512i quads = _mm512_maskz_broadcast_i32x4(all_lanes, load<__m128i>(rows[0] + offset));
  quads = _mm512_inserti32x4(quads, load<__m128i>(rows[1] + offset), 1);
  quads = _mm512_inserti32x4(quads, load<__m128i>(rows[2] + offset), 2);
  return Words(_mm512_inserti32x4(quads, load<__m128i>(rows[3] + offset), 3));
}

GANNET_INLINE Words look_up_bytes(Table table, Words bytes) {
  const __m512i tables = _mm512_maskz_broadcast_i32x4(all_lanes, __m128i(table));
  return Words(_mm512_shuffle_epi8(tables, __m512i(bytes)));
}

GANNET_INLINE Words gather(const void* words, Words indices) {
  return Words(_mm512_mask_i32gather_epi32(__m512i{}, all_lanes, __m512i(indices), words, 4));
}

#else

// Measured on a Zen 3.
constexpr int tile_panels = 4;
constexpr int tile_tokens = 2;
constexpr int gemv_tokens = 2;
constexpr int float_tile_vectors = 2;

GANNET_INLINE Floats widen(Halves halves) { return _mm256_cvtph_ps(__m128i(halves)); }

GANNET_INLINE Floats widen_half(Words words, int half) {
  const __m256i order = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  const __m256i split = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(__m256i(words), order), 0xd8);
  return _mm256_cvtph_ps(half == 0 ? _mm256_castsi256_si128(split)
                                   : _mm256_extracti128_si256(split, 1));
}

GANNET_INLINE Halves narrow(Floats values) {
  return Halves(_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

GANNET_INLINE Ints load_bytes(const int8_t* from) {
  return Ints(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
}

GANNET_INLINE void store_bytes(int8_t* to, Ints values) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(values)),
                                         _mm256_extracti128_si256(__m256i(values), 1));
  store(to, _mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts)));
}

GANNET_INLINE Words load_quads(const std::byte* const* rows, size_t offset) {
  return Words(_mm256_set_m128i(load<__m128i>(rows[1] + offset), load<__m128i>(rows[0] + offset)));
}

GANNET_INLINE Words look_up_bytes(Table table, Words bytes) {
  return Words(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(table)), __m256i(bytes)));
}

GANNET_INLINE Words gather(const void* words, Words indices) {
  return Words(_mm256_i32gather_epi32(static_cast<const int*>(words), __m256i(indices), 4));
}

#endif

GANNET_INLINE Words make_pairs(Words first, Words second) { return first | second << 16; }

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

constexpr bool unsigned_weights = true;
constexpr bool short_sums = false;

// In assembly because GCC 12 copies the accumulator around each of the intrinsics.
#ifdef __AVX512VNNI__
#define GANNET_VNNI(name) name " %2, %1, %0"
#else
#define GANNET_VNNI(name) "%{vex%} " name " %2, %1, %0"
#endif

GANNET_INLINE Ints add_quads(Ints to, Words unsigned_bytes, Ints signed_bytes) {
  asm(GANNET_VNNI("vpdpbusd") : "+v"(to) : "v"(unsigned_bytes), "v"(signed_bytes));
  return to;
}

GANNET_INLINE Ints add_pairs(Ints to, Words pairs, const int16_t* input) {
  asm(GANNET_VNNI("vpdpwssd") : "+v"(to) : "v"(pairs), "v"(splat(load<int32_t>(input))));
  return to;
}

using Seeds = Ints;
GANNET_INLINE Ints seed_values(Seeds seeds) { return seeds; }
GANNET_INLINE Seeds sum_bytes(Words bytes) {
  return add_quads(Ints{}, Words{} + 0x01010101, Ints(bytes));
}

// A conversion and a multiply-add take less from the dot products' ports than vpmulld and an add.
using Scaled = Floats;
GANNET_INLINE Floats as_factor(Ints values) { return to_floats(values); }
GANNET_INLINE Floats factor_values(Floats factors) { return factors; }
// Factors stay integers where the sums may be short: see has_short_dots in unpacked.h.
GANNET_INLINE Ints factor_values(Ints factors) { return factors; }
GANNET_INLINE Ints add_factors(Ints a, Ints b) { return a + b; }

template <int Bits>
struct Dot {
  Ints sums;

  GANNET_INLINE static Dot from(int32_t seed) { return {splat(seed)}; }
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    sums = add_quads(sums, weights, splat(load<int32_t>(input + 4 * step)));
  }
  GANNET_INLINE Ints total() const { return sums; }
  GANNET_INLINE Floats add_scaled(Floats to, Floats factor) const {
    return to + to_floats(sums) * factor;
  }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const { return to + sums * factor; }
  // The same, if the sums fit 16 bits and the factors 15.
  GANNET_INLINE Ints add_scaled_short(Ints to, Ints factor) const {
    asm(GANNET_VNNI("vpdpwssd") : "+v"(to) : "v"(sums), "vm"(factor));
    return to;
  }
};

#else

constexpr bool unsigned_weights = false;
constexpr bool short_sums = true;

using Seeds [[gnu::vector_size(4 * lanes)]] = uint16_t;  // Unsigned: they may wrap on the way.
using Shorts [[gnu::vector_size(4 * lanes)]] = int16_t;

#if GANNET_LANES == 16
using Register = __m512i;
#define GANNET_WIDE(name) _mm512_##name
#else
using Register = __m256i;
#define GANNET_WIDE(name) _mm256_##name
#endif

// Each multiplies two vectors, and adds neighbouring products.
GANNET_INLINE Seeds multiply_bytes(Words unsigned_bytes, Words signed_bytes) {
  return Seeds(GANNET_WIDE(maddubs_epi16)(Register(unsigned_bytes), Register(signed_bytes)));
}
GANNET_INLINE Ints multiply_shorts(Seeds a, Seeds b) {
  return Ints(GANNET_WIDE(madd_epi16)(Register(a), Register(b)));
}

GANNET_INLINE Words byte_sizes(Words bytes) {
  return Words(GANNET_WIDE(abs_epi8)(Register(bytes)));
}

// Negates the bytes whose sign is negative. Those whose sign is zero may come out as anything.
GANNET_INLINE Words with_signs(Words bytes, Words signs) {
#if GANNET_LANES == 16
  return Words(_mm512_mask_sub_epi8(__m512i(bytes), _mm512_movepi8_mask(__m512i(signs)), __m512i{},
                                    __m512i(bytes)));
#else
  return Words(_mm256_sign_epi8(__m256i(bytes), __m256i(signs)));
#endif
}

GANNET_INLINE Ints add_pairs(Ints to, Words pairs, const int16_t* input) {
  return to + multiply_shorts(Seeds(pairs), Seeds(splat(load<int32_t>(input))));
}

GANNET_INLINE Ints seed_values(Seeds seeds) { return multiply_shorts(seeds, Seeds{} + 1); }
GANNET_INLINE Seeds sum_bytes(Words bytes) { return multiply_bytes(Words{} + 0x01010101, bytes); }

using Scaled = Ints;
GANNET_INLINE Ints as_factor(Ints values) {
  return Ints(make_pairs(Words(values) & 0xffff, Words(values)));
}
GANNET_INLINE Ints factor_values(Ints factors) { return factors >> 16; }
GANNET_INLINE Ints add_factors(Ints a, Ints b) { return Ints(Shorts(a) + Shorts(b)); }

// One maddubs reaches 2 * 63 * 127, so it never saturates.
template <int Bits>
struct Dot {
  Seeds sums;

  GANNET_INLINE static Dot from(int32_t seed) { return {Seeds(splat(seed))}; }
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    sums += multiply_bytes(weights, Words(splat(load<int32_t>(input + 4 * step))));
    make_opaque(sums);  // Or the compiler puts off the additions and spills the products.
  }
  GANNET_INLINE Ints total() const { return seed_values(sums); }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const {
    return to + multiply_shorts(sums, Seeds(factor));
  }
};

// Weights up to 255 would saturate maddubs, so signed ones hand their signs to the input.
template <>
struct Dot<8> {
  Ints sums;

  GANNET_INLINE static Dot from(int32_t seed) { return {splat(seed)}; }
  GANNET_INLINE void add(Words weights, const int8_t* input, int step) {
    const auto bytes = Words(splat(load<int32_t>(input + 4 * step)));
    const Ints products =
        seed_values(multiply_bytes(byte_sizes(weights), with_signs(bytes, weights)));
    asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
  }
  GANNET_INLINE Ints total() const { return sums; }
  GANNET_INLINE Ints add_scaled(Ints to, Ints factor) const {
    return to + sums * factor_values(factor);
  }
};

#endif

}  // namespace gannet::cpu::GANNET_ISA
