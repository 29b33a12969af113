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
  const Rows ring = job.ring.from(0, first_channel);
  for (int token = 0; token < job.tokens; ++token) {
    const int newest = (job.position + token) % job.ring_rows;
    const int oldest = (newest + job.ring_rows - (job.length - 1)) % job.ring_rows;
    for_each_run(channels, [&](Run run) {
      const auto read = [&](Rows rows) {
        __builtin_prefetch(rows[token + rows_ahead] + run.first);
        return run.of(rows[token]);
      };
      const auto taps = [&](int tap) {
        return Run{(first_channel + run.first) * job.length + tap * run.count, run.count}.of(
            job.taps);
      };
      const Floats value = input_gate ? read(input) * read(input_gate) : read(input);
      run.set(ring[newest], value);
      Floats sum = value * taps(job.length - 1);
      for (int tap = 0, row = oldest; tap < job.length - 1; ++tap) {
        sum += run.of(ring[row]) * taps(tap);
        row = row + 1 == job.ring_rows ? 0 : row + 1;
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
static_assert(128 * band_width <= DeltaJob::most_band_floats);

// A token and its replay must round alike, so the compiler gets no choice of which product to fuse.
GANNET_INLINE Floats updated_entries(Floats entries, float decay, Floats change, float key) {
  return entries * decay + opaque(change * key);
}

// One band of a head, and what its tokens bring. The outputs replace the values.
struct DeltaBand {
  float* entries;
  float* draft_entries;  // Scratch, where the drafts leave the band.
  Rows queries, keys, values;
  const float* gains;  // Each token's decay and write strength.
  Rows logged_keys, logged_changes, logged_decays;
};

// Applies the drafts that the last step kept. Meanwhile sums what the band holds for the first key.
GANNET_INLINE void replay_band(const DeltaBand& band, int size, int replay, Floats* recalled) {
  constexpr int rows = 4, vectors = rows * band_vectors;  // They stay in registers for all drafts.
  for (int i = 0; i < size; i += rows) {
    float* entries = band.entries + i * band_width;
    prefetch(entries + size * band_width, rows * band_width * sizeof(float));
    Floats held[vectors];
    GANNET_UNROLL
    for (int v = 0; v < vectors; ++v) held[v] = load<Floats>(entries + v * lanes);
    for (int draft = 0; draft < replay; ++draft) {
      GANNET_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const Floats change = load<Floats>(band.logged_changes[draft] + v % band_vectors * lanes);
        held[v] = updated_entries(held[v], *band.logged_decays[draft], change,
                                  band.logged_keys[draft][i + v / band_vectors]);
      }
    }
    GANNET_UNROLL
    for (int v = 0; v < vectors; ++v) {
      if (replay > 0) store(entries + v * lanes, held[v]);
      recalled[v % band_vectors] += held[v] * band.keys[0][i + v / band_vectors];
    }
  }
}

// `band` is a copy, which the stores cannot change.
inline void run_delta_band(const DeltaJob& job, const DeltaBand band) {
  const int size = job.head_size, tokens = job.qkv.tokens, settled = tokens - job.drafts;
  Floats recalled[band_vectors] = {};  // What the state holds for the token's key.
  replay_band(band, size, job.replay, recalled);
  for (int token = 0; token < tokens; ++token) {
    const float* before = token <= settled ? band.entries : band.draft_entries;
    float* after = token < settled ? band.entries : band.draft_entries;
    const float decay = band.gains[2 * token];
    const float* query = band.queries[token];
    const float* key = band.keys[token];
    const float* next_key = band.keys[std::min(token + 1, tokens - 1)];
    Floats change[band_vectors];
    Floats output[band_vectors] = {};
    GANNET_UNROLL
    for (int v = 0; v < band_vectors; ++v) {
      const Floats value = load<Floats>(band.values[token] + v * lanes);
      change[v] = (value - recalled[v] * decay) * band.gains[2 * token + 1];
      recalled[v] = Floats{};
      if (token >= settled) store(band.logged_changes[token - settled] + v * lanes, change[v]);
    }
    // One pass updates the state, and reads it for this query and for the next key.
    for (int i = 0; i < size; ++i) {
      const float factors[] = {key[i], query[i], next_key[i]};
      GANNET_UNROLL
      for (int v = 0; v < band_vectors; ++v) {
        const int at = i * band_width + v * lanes;
        const Floats updated =
            updated_entries(load<Floats>(before + at), decay, change[v], factors[0]);
        store(after + at, updated);
        output[v] += updated * factors[1];
        recalled[v] += updated * factors[2];
      }
    }
    GANNET_UNROLL
    for (int v = 0; v < band_vectors; ++v) store(band.values[token] + v * lanes, output[v]);
  }
}

inline void run_delta_head(const DeltaJob& job, int head, float* scratch) {
  const int size = job.head_size;
  const int tokens = job.qkv.tokens;
  float* gains = scratch + DeltaJob::most_band_floats;
  for (int token = 0; token < tokens; ++token) {
    const float alpha = job.alpha[token][head] + job.alpha_bias[head];
    const float softplus = alpha > 20 ? alpha : __builtin_log1pf(__builtin_expf(alpha));
    gains[2 * token] = __builtin_expf(job.decay[head] * softplus);
    gains[2 * token + 1] = 1 / (1 + __builtin_expf(-job.beta[token][head]));
  }
  const int key_head = head / job.values_a_key % job.key_heads;
  const Rows queries = delta_head(job, key_head);
  const Rows keys = delta_head(job, job.key_heads + key_head);
  const Rows values = delta_head(job, 2 * job.key_heads + head);
  const Rows log = job.log.from(head * most_drafts, 0);
  for (int column = 0; column < size; column += band_width) {
    run_delta_band(job, {.entries = job.matrices + size_t(head * size + column) * size,
                         .draft_entries = scratch,
                         .queries = queries,
                         .keys = keys,
                         .values = values.from(0, column),
                         .gains = gains,
                         .logged_keys = log,
                         .logged_changes = log.from(0, size + column),
                         .logged_decays = log.from(0, 2 * size)});
  }
  // Only now has every band replayed the old keys and decays.
  for (int draft = 0, token = tokens - job.drafts; token < tokens; ++draft, ++token) {
    std::memcpy(log[draft], keys[token], size * sizeof(float));
    log[draft][2 * size] = gains[2 * token];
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
