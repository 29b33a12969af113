// Vector types, as wide as the instruction set that this translation unit is compiled for.
//
// Everything in this folder is compiled once for each set, into the namespace GANNET_ISA. It must
// emit no function outside that namespace, such as a member of std::vector: the linker could keep
// that copy for a processor that cannot run it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define GANNET_UNROLL _Pragma("GCC unroll 64")
#define GANNET_INLINE [[gnu::always_inline]] inline
#define GANNET_INLINE_LAMBDA __attribute__((always_inline))

namespace gannet::cpu::GANNET_ISA {

constexpr int lanes = GANNET_LANES;

using Floats [[gnu::vector_size(4 * lanes)]] = float;
using Ints [[gnu::vector_size(4 * lanes)]] = int32_t;
using Words [[gnu::vector_size(4 * lanes)]] = uint32_t;
using Halves [[gnu::vector_size(2 * lanes)]] = uint16_t;  // An f16 for each lane.
using Table [[gnu::vector_size(16)]] = uint8_t;

template <typename T>
GANNET_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
GANNET_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

GANNET_INLINE Floats splat(float value) { return value - Floats{}; }  // Unlike +, keeps -0.
GANNET_INLINE Ints splat(int32_t value) { return value + Ints{}; }
GANNET_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
GANNET_INLINE Floats to_floats(Floats values) { return values; }

}  // namespace gannet::cpu::GANNET_ISA
