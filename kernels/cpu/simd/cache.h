// The KV cache. A chunk is a matrix that attention multiplies by as it lies: keys are
// [head_size][chunk] and values are [chunk][head_size].
//
// A quantized chunk has its integers in that order, then an f16 scale for each 32 values of a head:
// [head_size / 32][chunk] for keys, [chunk][head_size / 32] for values. In q4_0, the first half of
// the integers are the low nibbles and the second half the high ones.
#pragma once

#include "kernels/cpu/simd/rows.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int chunk = CachePlane::chunk;
constexpr int max_head_size = AttentionTask::max_head_size;

inline std::byte* chunk_at(const AttentionJob& job, const CachePlane& plane, int kv_head,
                           int position) {
  constexpr int page = KvCache::page_positions;
  const size_t run = size_t(job.pages[position / page]) * job.kv_heads + kv_head;
  return plane.data + (run * (page / chunk) + position % page / chunk) * plane.chunk_bytes;
}

// Rounds 32 values to the integers that the format stores, and returns their scale.
inline float round_block(Format format, const float* values, int32_t* quants) {
  float peak = 0;
  for (int i = 0; i < 32; ++i) {
    if (__builtin_fabsf(values[i]) > __builtin_fabsf(peak)) peak = values[i];
  }
  const float scale = format == Format::Q8_0 ? __builtin_fabsf(peak) / 127 : peak / -8;
  const float inverse = scale != 0 ? 1 / scale : 0;
  for (int i = 0; i < 32; i += lanes) {
    Floats scaled = load<Floats>(values + i) * inverse;
    make_opaque(
        scaled);  // The format's rule rounds this product, so it must not fuse with the sum.
    const Floats shift = format == Format::Q4_0 ? splat(8.5f)
                         : scaled < 0           ? splat(-0.49999997f)
                                                : splat(0.49999997f);
    const Ints whole = __builtin_convertvector(scaled + shift, Ints);
    store(quants + i, format == Format::Q4_0 ? (whole > 15 ? splat(15) : whole) : whole);
  }
  return scale;
}

// Writes one head, which is readable up to a whole vector, at place `slot` of a chunk.
inline void write_head(const float* head, int size, bool is_key, int slot, Format format,
                       std::byte* to) {
  const int step = is_key ? chunk : 1;
  const auto index = [&](int i, int count) { return is_key ? i * chunk + slot : slot * count + i; };
  if (format == Format::F32) {
    for (int i = 0; i < size; ++i) store(to + 4 * index(i, size), head[i]);
    return;
  }
  if (format == Format::F16) {
    uint16_t halves[max_head_size];
    for (int i = 0; i < size; i += lanes) store(halves + i, narrow(load<Floats>(head + i)));
    auto* entries = reinterpret_cast<uint16_t*>(to) + index(0, size);
    if (!is_key) std::memcpy(entries, halves, size * sizeof(uint16_t));
    for (int i = 0; is_key && i < size; ++i) entries[i * step] = halves[i];
    return;
  }
  const int bytes = format == Format::Q8_0 ? chunk * size : chunk * size / 2;
  for (int block = 0; block < size / 32; ++block) {
    int32_t quants[32];
    const float scale = round_block(format, head + 32 * block, quants);
    store<uint16_t>(to + bytes + 2 * index(block, size / 32), narrow(splat(scale))[0]);
    for (int i = 0, at = index(32 * block, size); i < 32; ++i, at += step) {
      if (format == Format::Q8_0) {
        to[at] = std::byte(quants[i]);
      } else if (at < bytes) {
        to[at] = std::byte((int(to[at]) & 0xf0) | quants[i]);
      } else {
        to[at - bytes] = std::byte((int(to[at - bytes]) & 0x0f) | quants[i] << 4);
      }
    }
  }
}

// A chunk of any format but f32 as floats.
inline void expand_chunk(const std::byte* from, Format format, int size, bool is_key, float* to) {
  const int count = chunk * size;
  if (format == Format::F16) {
    for (int i = 0; i < count; i += lanes) store(to + i, widen(load<Halves>(from + 2 * i)));
    return;
  }
  const int bytes = format == Format::Q8_0 ? count : count / 2;
  const auto* quants = reinterpret_cast<const int8_t*>(from);
  const auto* scales = reinterpret_cast<const uint16_t*>(from + bytes);
  for (int i = 0; i < count; i += lanes) {
    Ints values = load_bytes(quants + (i < bytes ? i : i - bytes));
    if (format == Format::Q4_0) values = ((i < bytes ? values : values >> 4) & 15) - 8;
    const Halves scale = is_key ? load<Halves>(scales + i / (32 * chunk) * chunk + i % chunk)
                                : Halves{} + scales[i / 32];
    store(to + i, to_floats(values) * widen(scale));
  }
}

// From `size` rows of a chunk of keys, as floats, to a chunk of values.
inline void transpose_chunk(const std::byte* keys, int size, float* values) {
  for (int first = 0; first < size; first += lanes) {
    const std::byte* rows[lanes];
    for (int i = 0; i < lanes; ++i) rows[i] = keys + sizeof(float) * chunk * (first + i);
    for (int place = 0; place < chunk; place += 4) {
      Floats four[4];
      transpose_quads(rows, sizeof(float) * place, reinterpret_cast<std::byte*>(four));
      for (int i = 0; i < 4; ++i) store(values + (place + i) * size + first, four[i]);
    }
  }
}

// Copies a query or a key, with its norm and rotation.
inline void prepare_head(const AttentionJob& job, const float* input, const NormWeights& norm,
                         int token, float* head) {
  if (norm.weight != nullptr) {
    normalize(input, norm, head);
  } else {
    std::memcpy(head, input, job.head_size * sizeof(float));
  }
  if (job.rotation.angles) rotate(job.rotation, token, head);
}

inline void append(const AttentionJob& job, int kv_head, int first_token, int tokens) {
  const int size = job.head_size;
  float head[max_head_size] = {};
  for (int token = first_token; token < first_token + tokens; ++token) {
    const int position = job.position + token;
    for (const Rows rows : {job.key, job.value}) {
      if (rows) prefetch(rows[token + 2] + kv_head * size, size * sizeof(float));
    }
    prepare_head(job, job.key[token] + kv_head * size, job.key_norm, token, head);
    write_head(head, size, true, position % chunk, job.keys.format,
               chunk_at(job, job.keys, kv_head, position));
    if (!job.value) continue;
    std::memcpy(head, job.value[token] + kv_head * size, size * sizeof(float));
    write_head(head, size, false, position % chunk, job.values.format,
               chunk_at(job, job.values, kv_head, position));
  }
}

}  // namespace gannet::cpu::GANNET_ISA
