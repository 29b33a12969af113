// Vector arithmetic that is the same for every instruction set.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/cpu/kernels.h"

#if defined(GANNET_ISA_X86)
#include "kernels/cpu/simd/x86.h"
#elif defined(GANNET_ISA_ARM)
#include "kernels/cpu/simd/arm.h"
#else
#include "kernels/cpu/simd/portable.h"
#endif

namespace gannet::cpu::GANNET_ISA {

constexpr int cache_line = 64;
constexpr float log2_e = 1.44269504f;

enum class Cache { Third = 1, Second = 2, First = 3 };

template <Cache level = Cache::First>
GANNET_INLINE void prefetch(const void* from, size_t bytes) {
  GANNET_UNROLL
  for (size_t i = 0; i < bytes; i += cache_line) {
    __builtin_prefetch(static_cast<const char*>(from) + i, 0, int(level));
  }
}

template <typename Vector>
GANNET_INLINE Vector opaque(Vector value) {
  make_opaque(value);
  return value;
}

// Up to a vector's worth of an array, starting at `first`. Lanes past `count` read as zero.
struct Run {
  int first;
  int count;

  GANNET_INLINE Floats of(const float* array) const {
    return count == lanes ? load<Floats>(array + first) : read_part(array + first, count);
  }
  GANNET_INLINE void set(float* array, Floats values) const {
    count == lanes ? store(array + first, values) : write_part(array + first, count, values);
  }

 private:
  [[gnu::noinline]] static Floats read_part(const float* from, int count) {
    Floats values{};
    std::memcpy(&values, from, count * sizeof(float));
    return values;
  }
  [[gnu::noinline]] static void write_part(float* to, int count, Floats values) {
    std::memcpy(to, &values, count * sizeof(float));
  }
};

template <typename Body>
[[gnu::flatten]] inline void for_each_run(int size, Body body) {
  int first = 0;
  for (; first + lanes <= size; first += lanes) body(Run{first, lanes});
  if (first < size) body(Run{first, size - first});
}

// Lane i of the result is lane source(i) of `a` and `b` laid end to end.
template <auto source, typename Vector>
GANNET_INLINE Vector shuffle(Vector a, Vector b) {
  return [&]<int... i>(std::integer_sequence<int, i...>) {
    return Vector(__builtin_shufflevector(Words(a), Words(b), source(i)...));
  }
  (std::make_integer_sequence<int, lanes>());
}

constexpr int even_lane(int i) { return 2 * i; }
constexpr int odd_lane(int i) { return 2 * i + 1; }
template <int distance>
constexpr int partner_lane(int i) {
  return i ^ distance;
}

// Four words of each of `lanes` rows become four vectors.
GANNET_INLINE void transpose_quads(const std::byte* const* rows, size_t offset, std::byte* to) {
  Words quads[4];
  GANNET_UNROLL
  for (int i = 0; i < 4; ++i) quads[i] = load_quads(rows + i * lanes / 4, offset);
  const Words evens[] = {shuffle<even_lane>(quads[0], quads[1]),
                         shuffle<even_lane>(quads[2], quads[3])};
  const Words odds[] = {shuffle<odd_lane>(quads[0], quads[1]),
                        shuffle<odd_lane>(quads[2], quads[3])};
  store(to, shuffle<even_lane>(evens[0], evens[1]));
  store(to + sizeof(Words), shuffle<even_lane>(odds[0], odds[1]));
  store(to + 2 * sizeof(Words), shuffle<odd_lane>(evens[0], evens[1]));
  store(to + 3 * sizeof(Words), shuffle<odd_lane>(odds[0], odds[1]));
}

#ifndef GANNET_ISA_X86
// The word of an array that each lane's index picks.
GANNET_INLINE Words gather(const void* words, Words indices) {
  Words picked{};
  for (int i = 0; i < lanes; ++i) {
    picked[i] = load<uint32_t>(static_cast<const uint32_t*>(words) + indices[i]);
  }
  return picked;
}
#endif

constexpr auto plus = [](auto a, auto b) { return a + b; };
constexpr auto larger = [](auto a, auto b) { return a > b ? a : b; };

template <int distance = lanes / 2, typename Combine>
GANNET_INLINE float reduce(Floats values, Combine combine) {
  values = combine(values, shuffle<partner_lane<distance>>(values, values));
  if constexpr (distance == 1) {
    return values[0];
  } else {
    return reduce<distance / 2>(values, combine);
  }
}

// Running sums, as many in every instruction set, so that all of them add in one order.
struct WideSum {
  static constexpr int floats = 16;
  static constexpr int vectors = floats / lanes;
  Floats parts[vectors];

  GANNET_INLINE float total() const {
    WideSum rest = *this;
    GANNET_UNROLL
    for (int i = vectors - 1; i > 0; --i) {
      rest.parts[i - std::bit_floor(unsigned(i))] += rest.parts[i];
    }
    return reduce(rest.parts[0], plus);
  }
};

// Takes `vectors` as one array of `From` values, and combines neighbours until `To` are left.
template <int From, int To, typename Vector, typename Combine>
GANNET_INLINE void fold(Vector* vectors, Combine combine) {
  if constexpr (From > To) {
    constexpr int results = std::max(From / lanes / 2, 1);
    GANNET_UNROLL
    for (int i = 0; i < results; ++i) {
      const Vector a = vectors[2 * i];
      const Vector b = From > lanes ? vectors[2 * i + 1] : a;
      vectors[i] = combine(shuffle<even_lane>(a, b), shuffle<odd_lane>(a, b));
    }
    fold<From / 2, To>(vectors, combine);
  }
}

GANNET_INLINE Floats magnitude(Floats values) { return Floats(Words(values) & 0x7fffffff); }

// Adding this leaves a small float's nearest integer in its lowest bits.
constexpr float rounding_shift = 0x1.8p23f;

GANNET_INLINE Ints round_to_ints(Floats values) {
  return Ints(Words(values + rounding_shift) - Words(splat(rounding_shift)));
}

// Within 3e-7 of 2^x. It is exactly 0 from -126.5 down, and stops growing at 127.
GANNET_INLINE Floats power_of_two(Floats x) {
  x = splat(-127.0f) > x ? splat(-127.0f) : x;
  x = splat(127.0f) < x ? splat(127.0f) : x;
  const Floats shifted = x + (rounding_shift + 127);
  const Floats f = x - (shifted - (rounding_shift + 127));
  // A least-squares fit of the relative error, from -1/2 to 1/2.
  const Floats series =
      1.0f + f * (0.69314686f +
                  f * (0.24022238f + f * (0.05550893f + f * (0.00967171f + f * 0.00132187f))));
  return series * Floats(Words(shifted) << 23);
}

GANNET_INLINE Floats activate(Activation activation, Floats x) {
  if (activation == Activation::Identity) return x;
  const Floats slope = activation == Activation::Gelu ? x * (1.59576912f + 0.07135482f * x * x) : x;
  return (activation == Activation::Sigmoid ? splat(1.0f) : x) /
         (1.0f + power_of_two(slope * -log2_e));
}

}  // namespace gannet::cpu::GANNET_ISA
