// Flash attention. All the queries of a task meet each chunk of the cache while it is near, as two
// small matrix products with a running softmax between them.
#pragma once

#include "kernels/cpu/simd/cache.h"

namespace gannet::cpu::GANNET_ISA {

// sums[row] = sums[row] * carry[row] + left[row] . right, or without `carry` just the product.
struct SmallProduct {
  Rows left;
  const std::byte* right;  // `depth` rows of `width` entries. Up to a vector more may be read.
  int depth;
  int width;
  Rows sums;
  const float* carry;
  const std::byte* ahead;  // If set, as many bytes as `right` has are prefetched from here.
};

GANNET_INLINE Floats load_entries(const float* from) { return load<Floats>(from); }
GANNET_INLINE Floats load_entries(const uint16_t* from) { return widen(load<Halves>(from)); }

template <typename Entry, int R, int V>
[[gnu::noinline]] void multiply_patch(const SmallProduct& product, int row, int column) {
  const Rows left = product.left.from(row, 0);
  const Rows output = product.sums.from(row, column);
  Floats sums[R][V];
  GANNET_UNROLL
  for (int r = 0; r < R; ++r) {
    GANNET_UNROLL
    for (int v = 0; v < V; ++v) {
      sums[r][v] = product.carry != nullptr
                       ? load<Floats>(output[r] + v * lanes) * product.carry[row + r]
                       : Floats{};
    }
  }
  constexpr size_t step_bytes = V * lanes * sizeof(Entry);
  const std::byte* ahead = row == 0 ? product.ahead : nullptr;
  const size_t ahead_offset = size_t(column) * product.depth * sizeof(Entry);
  const Entry* right = reinterpret_cast<const Entry*>(product.right) + column;
  for (int i = 0; i < product.depth; ++i, right += product.width) {
    if (ahead != nullptr) prefetch(ahead + ahead_offset + i * step_bytes, step_bytes);
    Floats entries[V];
    GANNET_UNROLL
    for (int v = 0; v < V; ++v) entries[v] = load_entries(right + v * lanes);
    GANNET_UNROLL
    for (int r = 0; r < R; ++r) {
      GANNET_UNROLL
      for (int v = 0; v < V; ++v) sums[r][v] += entries[v] * left[r][i];
    }
  }
  GANNET_UNROLL
  for (int r = 0; r < R; ++r) {
    GANNET_UNROLL
    for (int v = 0; v < V; ++v) store(output[r] + v * lanes, sums[r][v]);
  }
}

// Takes R rows at a time, and leaves the rest to a smaller R.
template <typename Entry, int R = 6>
void multiply_small(const SmallProduct& product, int rows, int row = 0) {
  constexpr int wide = float_tile_vectors * lanes;
  for (; row + R <= rows; row += R) {
    int column = 0;
    for (; column + wide <= product.width; column += wide) {
      multiply_patch<Entry, R, float_tile_vectors>(product, row, column);
    }
    for (; column < product.width; column += lanes) {
      multiply_patch<Entry, R, 1>(product, row, column);
    }
  }
  if constexpr (R > 1) multiply_small<Entry, R == 6 ? 4 : R - 1>(product, rows, row);
}

inline void write_result(const AttentionJob& job, int token, int head, const float* values,
                         float highest_score, float weight_sum) {
  const int size = job.value_size;
  if (job.sinks != nullptr) weight_sum += __builtin_exp2f(job.sinks[head] * log2_e - highest_score);
  float* output = job.output[token] + head * size;
  scale(values, 1 / weight_sum, size, output);
  if (job.gate) gate(job.gate[token] + head * size, Activation::Sigmoid, output, size, output);
}

// Scores are in powers of two. A row is one query: the heads of a token's group, then the next's.
class Attender {
 public:
  Attender(const AttentionJob& job, const AttentionTask& task, float* scratch)
      : job_(job), task_(task), rows_(task.tokens * job.group) {
    const auto take = [&](int width) {
      return Rows{std::exchange(scratch, scratch + size_t(rows_) * width), size_t(width)};
    };
    const int padded_size = (job.head_size + lanes - 1) / lanes * lanes;
    expanded_ = std::exchange(scratch, scratch + AttentionTask::fixed_floats);
    queries_ = take(padded_size);
    results_ = take(padded_size);
    scores_ = take(chunk);
    weight_sums_ = take(WideSum::floats);
    highest_ = take(1).data;
    carry_ = take(1).data;
  }

  void run() {
    for (int row = 0; row < rows_; ++row) start_row(row);
    for (int start = task_.first_position / chunk * chunk; start < task_.end_position;
         start += chunk) {
      add_chunk(start);
    }
    for (int row = 0; row < rows_; ++row) finish_row(row);
  }

 private:
  int token_of(int row) const { return task_.first_token + row / job_.group; }
  int head_of(int row) const { return task_.kv_head * job_.group + row % job_.group; }

  void start_row(int row) {
    const int size = job_.head_size;
    const int token = token_of(row);
    prefetch(job_.query[token + 2] + head_of(row) * size, size * sizeof(float));
    prepare_head(job_, job_.query[token] + head_of(row) * size, job_.query_norm, token,
                 queries_[row]);
    scale(queries_[row], job_.scale * log2_e, size, queries_[row]);
    std::memset(results_[row], 0, results_.stride * sizeof(float));
    store(weight_sums_[row], WideSum{});
    highest_[row] = -1e30f;
  }

  void add_chunk(int start) {
    const int size = job_.head_size;
    const std::byte* keys = chunk_at(job_, job_.keys, task_.kv_head, start);
    const bool latent = job_.values.data == nullptr;
    const std::byte* values = latent ? nullptr : chunk_at(job_, job_.values, task_.kv_head, start);
    const bool last = start + chunk >= task_.end_position;
    const std::byte* next =
        last ? nullptr : chunk_at(job_, job_.keys, task_.kv_head, start + chunk);
    multiply(job_.keys.format, true, {queries_, keys, size, chunk, scores_, nullptr, values});
    for (int token = 0; token < task_.tokens; ++token) {
      const int end = job_.position + task_.first_token + token + 1 - start;
      for (int i = 0; i < job_.group; ++i) {
        weigh(token * job_.group + i, job_.window > 0 ? end - job_.window : 0, end);
      }
    }
    const int filled = std::min(+chunk, task_.end_position - start);
    multiply(latent ? Format::F32 : job_.values.format, false,
             {scores_, latent ? latent_values(keys) : values, filled, job_.value_size, results_,
              carry_, latent ? nullptr : next});
  }

  const std::byte* latent_values(const std::byte* keys) const {
    if (job_.keys.format != Format::F32) {
      expand_chunk(keys, job_.keys.format, job_.head_size, true, expanded_);
      keys = reinterpret_cast<const std::byte*>(expanded_);
    }
    float* values = expanded_ + chunk * max_head_size;
    const int skipped = job_.head_size - job_.value_size;
    transpose_chunk(keys + sizeof(float) * chunk * skipped, job_.value_size, values);
    return reinterpret_cast<const std::byte*>(values);
  }

  void multiply(Format format, bool is_key, SmallProduct product) const {
    if (format == Format::F16) return multiply_small<uint16_t>(product, rows_);
    if (format != Format::F32) {
      expand_chunk(product.right, format, job_.head_size, is_key, expanded_);
      product.right = reinterpret_cast<const std::byte*>(expanded_);
      product.ahead = nullptr;
    }
    multiply_small<float>(product, rows_);
  }

  // Turns a row's scores into weights. It sees the chunk's places from `first` to before `end`.
  GANNET_INLINE void weigh(int row, int first, int end) {
    constexpr int vectors = chunk / lanes;
    if (first > 0 || end < chunk) {
      for (int i = 0; i < std::min(first, +chunk); ++i) scores_[row][i] = -__builtin_inff();
      for (int i = std::max(end, 0); i < chunk; ++i) scores_[row][i] = -__builtin_inff();
    }
    float* scores = scores_[row];
    Floats peaks = splat(highest_[row]);
    GANNET_UNROLL
    for (int v = 0; v < vectors; ++v) peaks = larger(peaks, load<Floats>(scores + v * lanes));
    const float peak = reduce(peaks, larger);
    const Floats carry = power_of_two(splat(highest_[row] - peak));
    float* sums = weight_sums_[row];
    WideSum added{};
    GANNET_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const Floats weights = power_of_two(load<Floats>(scores + v * lanes) - peak);
      store(scores + v * lanes, weights);
      added.parts[v % WideSum::vectors] += weights;
    }
    GANNET_UNROLL
    for (int v = 0; v < WideSum::vectors; ++v) {
      store(sums + v * lanes, load<Floats>(sums + v * lanes) * carry + added.parts[v]);
    }
    highest_[row] = peak;
    carry_[row] = carry[0];
  }

  void finish_row(int row) const {
    const float weight_sum = load<WideSum>(weight_sums_[row]).total();
    if (task_.partial == nullptr) {
      return write_result(job_, token_of(row), head_of(row), results_[row], highest_[row],
                          weight_sum);
    }
    float* partial = task_.partial + row * AttentionTask::partial_floats;
    std::memcpy(partial, results_[row], job_.value_size * sizeof(float));
    partial[job_.value_size] = highest_[row];
    partial[job_.value_size + 1] = weight_sum;
  }

  const AttentionJob& job_;
  const AttentionTask& task_;
  int rows_;
  float* expanded_;
  Rows queries_, results_, scores_, weight_sums_;
  float* highest_;
  float* carry_;  // What the last chunk's new highest score did to the earlier weights.
};

inline void attend(const AttentionJob& job, const AttentionTask& task, float* scratch) {
  Attender(job, task, scratch).run();
}

inline void merge(const AttentionJob& job, int token, int kv_head, const float* partials, int spans,
                  size_t span_stride) {
  const int size = job.value_size;
  for (int head = 0; head < job.group; ++head) {
    const auto partial = [&](int span) {
      return partials + span * span_stride + size_t(head) * AttentionTask::partial_floats;
    };
    float peak = partial(0)[size];
    for (int span = 1; span < spans; ++span) peak = larger(peak, partial(span)[size]);
    float values[max_head_size] = {};
    float weight_sum = 0;
    for (int span = 0; span < spans; ++span) {
      const Floats share = power_of_two(splat(partial(span)[size] - peak));
      weight_sum += share[0] * partial(span)[size + 1];
      for_each_run(
          size, [&](Run run) { run.set(values, run.of(values) + share * run.of(partial(span))); });
    }
    write_result(job, token, kv_head * job.group + head, values, peak, weight_sum);
  }
}

}  // namespace gannet::cpu::GANNET_ISA
