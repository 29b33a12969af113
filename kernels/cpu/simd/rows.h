// Arithmetic on one row or one head.
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace gannet::cpu::GANNET_ISA {

[[gnu::flatten]] inline float sum_of_squares(const float* values, int count) {
  WideSum sums{};
  const auto add_runs = [&](auto run_at) {
    GANNET_UNROLL
    for (int v = 0; v < WideSum::vectors; ++v) {
      const Floats x = run_at(v * lanes).of(values);
      sums.parts[v] += x * x;
    }
  };
  int first = 0;
  for (; first + WideSum::floats <= count; first += WideSum::floats) {
    add_runs([&](int i) { return Run{first + i, lanes}; });
  }
  if (first < count) {
    add_runs([&](int i) { return Run{first + i, std::clamp(count - first - i, 0, +lanes)}; });
  }
  return sums.total();
}

inline float inverse_rms(const float* input, const NormWeights& norm) {
  return 1 / __builtin_sqrtf(sum_of_squares(input, norm.size) / float(norm.size) + norm.epsilon);
}

inline void scale(const float* input, float factor, int count, float* output) {
  for_each_run(count, [&](Run run) { run.set(output, run.of(input) * factor); });
}

inline void normalize(const float* input, const NormWeights& norm, float* output) {
  const float factor = inverse_rms(input, norm);
  for_each_run(norm.size,
               [&](Run run) { run.set(output, run.of(input) * factor * run.of(norm.weight)); });
}

inline void rotate(const Angles& rotation, int token, float* head) {
  const float* cosines = rotation.angles[token];
  const float* sines = cosines + rotation.size;
  const auto turn = [&](Run run, Floats own, Floats partner) {
    run.set(head, own * run.of(cosines) + partner * run.of(sines));
  };
  if (rotation.adjacent) {
    for_each_run(rotation.size, [&](Run run) {
      const Floats pairs = run.of(head);
      turn(run, pairs, shuffle<partner_lane<1>>(pairs, pairs));
    });
    return;
  }
  for_each_run(rotation.size / 2, [&](Run low) {
    const Run high{low.first + rotation.size / 2, low.count};
    const Floats first = low.of(head);
    const Floats second = high.of(head);
    turn(low, first, second);
    turn(high, second, first);
  });
}

inline void add(const float* left, const float* right, int count, float* output) {
  for_each_run(count, [&](Run run) { run.set(output, run.of(left) + run.of(right)); });
}

inline void add_scaled(const float* input, float factor, int count, float* sums) {
  for_each_run(count, [&](Run run) { run.set(sums, run.of(sums) + run.of(input) * factor); });
}

// limit * tanh(input / limit).
inline void saturate(const float* input, float limit, int count, float* output) {
  for_each_run(count, [&](Run run) {
    const Floats share = activate(Activation::Sigmoid, run.of(input) * (2 / limit));
    run.set(output, (2.0f * share - 1.0f) * limit);
  });
}

inline void gate(const float* gate, Activation activation, const float* input, int count,
                 float* output) {
  for_each_run(
      count, [&](Run run) { run.set(output, activate(activation, run.of(gate)) * run.of(input)); });
}

inline void limited_gate(const float* gate, float limit, const float* input, int count,
                         float* output) {
  const auto capped = [&](Floats x) { return -larger(-x, splat(-limit)); };
  for_each_run(count, [&](Run run) {
    const Floats g = capped(run.of(gate));
    const Floats up = larger(capped(run.of(input)), splat(-limit));
    run.set(output, g * activate(Activation::Sigmoid, g * Gate::limited_slope) * (up + 1.0f));
  });
}

// The steps of a Hadamard transform that pair lanes of one vector.
template <int distance = 1>
GANNET_INLINE Floats hadamard_in_lanes(Floats x, int block_size) {
  if constexpr (distance < lanes) {
    if (distance == block_size) return x;
    Floats signs{};
    GANNET_UNROLL
    for (int i = 0; i < lanes; ++i) signs[i] = (i & distance) == 0 ? 1.0f : -1.0f;
    x = shuffle<partner_lane<distance>>(x, x) + x * signs;
    return hadamard_in_lanes<2 * distance>(x, block_size);
  }
  return x;
}

inline void hadamard(float* values, int size, int block_size) {
  for (int i = 0; i < size; i += lanes) {
    store(values + i, hadamard_in_lanes(load<Floats>(values + i), block_size));
  }
  for (int distance = lanes; distance < block_size; distance *= 2) {
    for (int first = 0; first < size; first += 2 * distance) {
      for (float* low = values + first; low < values + first + distance; low += lanes) {
        const auto a = load<Floats>(low), b = load<Floats>(low + distance);
        store(low, a + b);
        store(low + distance, a - b);
      }
    }
  }
}

}  // namespace gannet::cpu::GANNET_ISA
