// Takes the outliers out of gemm's input, before the rest is rounded. They are multiplied in f32.
#pragma once

#include "kernels/cpu/simd/vector.h"
#include "kernels/prompt_rounding.h"

namespace gannet::cpu::GANNET_ISA {

// The outliers of one token, in one slab.
struct Outliers {
  float values[OutlierRule::most];
  uint8_t columns[OutlierRule::most];
  int32_t count;

  // Leaves a zero in the place of each.
  GANNET_INLINE void take_from(float* slab) {
    const float limit = OutlierRule::ratio * mean_size(slab);
    for (count = 0; count < OutlierRule::most; ++count) {
      const uint8_t column = column_of_largest(slab);
      if (!(__builtin_fabsf(slab[column]) > limit)) return;
      columns[count] = column;
      values[count] = slab[column];
      // As a whole vector, or the next load of it would wait for this store to reach the cache.
      float* vector = slab + column / lanes * lanes;
      store(vector, lane_numbers() == column % lanes ? Floats{} : load<Floats>(vector));
    }
  }

 private:
  static constexpr int vectors = OutlierRule::columns / lanes;

  GANNET_INLINE static Ints lane_numbers() {
    Ints numbers{};
    GANNET_UNROLL
    for (int i = 0; i < lanes; ++i) numbers[i] = i;
    return numbers;
  }

  GANNET_INLINE static float mean_size(const float* slab) {
    WideSum sizes{};
    Floats counts{};
    GANNET_UNROLL
    for (int i = 0; i < vectors; ++i) {
      const Floats size = magnitude(load<Floats>(slab + i * lanes));
      sizes.parts[i % WideSum::vectors] += size;
      counts = size > 0 ? counts + 1 : counts;
    }
    return sizes.total() / larger(reduce(counts, plus), 1.0f);
  }

  // Each size carries its column in its lowest byte, so that the largest says where it is.
  GANNET_INLINE static uint8_t column_of_largest(const float* slab) {
    Floats largest[4] = {};
    GANNET_UNROLL
    for (int i = 0; i < vectors; ++i) {
      const Ints marked =
          (load<Ints>(slab + i * lanes) & 0x7fffff00) | (lane_numbers() + i * lanes);
      largest[i % 4] = larger(largest[i % 4], Floats(marked));
    }
    const Floats all = larger(larger(largest[0], largest[1]), larger(largest[2], largest[3]));
    return uint8_t(std::bit_cast<uint32_t>(reduce(all, larger)));
  }
};

}  // namespace gannet::cpu::GANNET_ISA
