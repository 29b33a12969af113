// The short convolution and the gated delta rule.
#pragma once

#include "kernels/cpu/simd/rows.h"

namespace gannet::cpu::GANNET_ISA {

// The rows of a step lie far apart, so the processor does not guess the next: ask this many ahead.
constexpr int rows_ahead = 4;

inline void convolve(const ConvolutionJob& shared_job, int first_channel, int channels,
                     Rows output) {
  const ConvolutionJob job = shared_job;  // A copy, which the stores cannot change.
  const Rows input = job.input.from(0, first_channel);
  const Rows input_gate = job.input_gate.from(0, first_channel);
  const Rows output_gate = job.output_gate.from(0, first_channel);
  for (int token = 0; token < job.tokens; ++token) {
    const int newest = (job.position + token) % job.length;
    for_each_run(channels, [&](Run run) {
      const auto read = [&](Rows rows) {
        __builtin_prefetch(rows[token + rows_ahead] + run.first);
        return run.of(rows[token]);
      };
      const auto place = [&](int index) {
        return Run{(first_channel + run.first) * job.length + index * run.count, run.count};
      };
      const Floats value = input_gate ? read(input) * read(input_gate) : read(input);
      place(newest).set(job.state, value);
      Floats sum = value * place(job.length - 1).of(job.taps);
      for (int tap = 0, slot = newest; tap < job.length - 1; ++tap) {
        slot = slot + 1 == job.length ? 0 : slot + 1;
        sum += place(slot).of(job.state) * place(tap).of(job.taps);
      }
      sum = activate(job.activation, sum);
      run.set(output[token], output_gate ? sum * read(output_gate) : sum);
    });
  }
}

inline Rows delta_head(const DeltaJob& job, int qkv_head) {
  return {job.heads + size_t(qkv_head) * job.qkv.tokens * job.head_size, size_t(job.head_size)};
}

inline void prepare_delta_head(const DeltaJob& job, int qkv_head) {
  const int size = job.head_size;
  const Rows head = delta_head(job, qkv_head);
  if (job.qkv.taps != nullptr) convolve(job.qkv, qkv_head * size, size, head);
  const Rows input = job.qkv.taps != nullptr ? head : job.qkv.input.from(0, qkv_head * size);
  for (int token = 0; token < job.qkv.tokens; ++token) {
    float factor = 1;
    if (qkv_head < 2 * job.key_heads) {
      const float squares = sum_of_squares(input[token], size) + job.epsilon;
      factor = 1 / __builtin_sqrtf(qkv_head < job.key_heads ? squares * float(size) : squares);
    }
    scale(input[token], factor, size, head[token]);
  }
}

// The columns of a head's state do not affect each other. They are stored, and run through the
// whole step, in bands that fit the first-level cache: [band][key dimension][band_width].
constexpr int band_vectors = 2;
constexpr int band_width = band_vectors * lanes;

// `gains` has each token's decay and write strength. The outputs replace the values.
inline void run_delta_band(float* band, int size, int tokens, Rows queries, Rows keys, Rows values,
                           const float* gains) {
  Floats recalled[band_vectors] = {};  // What the state holds for the token's key.
  for (int i = 0; i < size; ++i) {
    prefetch(band + (size + i) * band_width, band_width * sizeof(float));
    GANNET_UNROLL
    for (int v = 0; v < band_vectors; ++v) {
      recalled[v] += load<Floats>(band + i * band_width + v * lanes) * keys[0][i];
    }
  }
  for (int token = 0; token < tokens; ++token) {
    const float decay = gains[2 * token];
    const float* query = queries[token];
    const float* key = keys[token];
    const float* next_key = keys[std::min(token + 1, tokens - 1)];
    Floats change[band_vectors];
    Floats output[band_vectors] = {};
    GANNET_UNROLL
    for (int v = 0; v < band_vectors; ++v) {
      const Floats value = load<Floats>(values[token] + v * lanes);
      change[v] = (value - recalled[v] * decay) * gains[2 * token + 1];
      recalled[v] = Floats{};
    }
    // One pass updates the state, and reads it for this query and for the next key.
    for (int i = 0; i < size; ++i) {
      const Floats factors[] = {splat(key[i]), splat(query[i]), splat(next_key[i])};
      GANNET_UNROLL
      for (int v = 0; v < band_vectors; ++v) {
        float* entries = band + i * band_width + v * lanes;
        const Floats updated = load<Floats>(entries) * decay + change[v] * factors[0];
        store(entries, updated);
        output[v] += updated * factors[1];
        recalled[v] += updated * factors[2];
      }
    }
    GANNET_UNROLL
    for (int v = 0; v < band_vectors; ++v) store(values[token] + v * lanes, output[v]);
  }
}

inline void run_delta_head(const DeltaJob& job, int head, float* scratch) {
  const int size = job.head_size;
  const int tokens = job.qkv.tokens;
  for (int token = 0; token < tokens; ++token) {
    const float alpha = job.alpha[token][head] + job.alpha_bias[head];
    const float softplus = alpha > 20 ? alpha : __builtin_log1pf(__builtin_expf(alpha));
    scratch[2 * token] = __builtin_expf(job.decay[head] * softplus);
    scratch[2 * token + 1] = 1 / (1 + __builtin_expf(-job.beta[token][head]));
  }
  const Rows queries = delta_head(job, head % job.key_heads);
  const Rows keys = delta_head(job, job.key_heads + head % job.key_heads);
  const Rows values = delta_head(job, 2 * job.key_heads + head);
  for (int column = 0; column < size; column += band_width) {
    run_delta_band(job.state + size_t(head * size + column) * size, size, tokens, queries, keys,
                   values.from(0, column), scratch);
  }
  const Rows gates = job.gate.from(0, head * size);
  const Rows output = job.output.from(0, head * size);
  for (int token = 0; token < tokens; ++token) {
    prefetch(output[token + rows_ahead], size * sizeof(float));
    if (job.norm.weight != nullptr) normalize(values[token], job.norm, values[token]);
    if (gates) {
      prefetch(gates[token + rows_ahead], size * sizeof(float));
      gate(gates[token], Activation::Silu, values[token], size, output[token]);
    } else {
      std::memcpy(output[token], values[token], size * sizeof(float));
    }
  }
}

}  // namespace gannet::cpu::GANNET_ISA
