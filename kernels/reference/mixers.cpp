#include "kernels/reference/mixers.h"

#include <cassert>

#include "kernels/reference/blocks.h"

namespace gannet::reference {
namespace {

// One sequence's keys or values. A page is a row for each of its positions.
class CachedRows {
 public:
  CachedRows(const Attention& c, Plane plane, const Segment& segment)
      : buffer_(plane == Plane::Keys ? c.cache.keys : c.cache.values),
        format_(plane == Plane::Keys ? c.cache.key_format : c.cache.value_format),
        width_(c.kv_heads() * c.head_size),
        pages_(c.cache.slides ? segment.window_pages : segment.pages) {}

  void write(int first, const Rows& entries) const {
    for (int t = 0; t < entries.count; ++t) quantize(format_, entries[t], at(first + t));
  }
  Rows read(int first, int end) const {
    Rows entries(end - first, width_);
    for (int t = 0; t < entries.count; ++t) dequantize(format_, at(first + t), entries[t]);
    return entries;
  }

 private:
  std::span<std::byte> at(int position) const {
    constexpr size_t page_rows = KvCache::page_positions;
    assert(position / page_rows < pages_.size());
    const size_t row = pages_[position / page_rows] * page_rows + position % page_rows;
    const size_t row_bytes = info(format_).row_bytes(width_);
    assert((row + 1) * row_bytes <= buffer_->bytes());
    return HostBuffer::contents(*buffer_).subspan(row * row_bytes, row_bytes);
  }

  Buffer* buffer_;
  Format format_;
  int width_;
  std::span<const int32_t> pages_;
};

// What one token does to a head, as the log keeps it: M = decay * M + key change'.
struct DeltaUpdate {
  DeltaUpdate(Row entry, int size)
      : key(entry.first(size)), change(entry.subspan(size, size)), decay(entry.back()) {}

  // A head's matrix is M transposed: a row of key dimensions for each value dimension.
  void apply(Row matrix) const {
    for (size_t i = 0; i < change.size(); ++i) {
      const Row memory = head_of(matrix, int(i), int(key.size()));
      for (size_t j = 0; j < key.size(); ++j) {
        memory[j] = float(double(decay) * memory[j] + double(change[i]) * key[j]);
      }
    }
  }

  Row key;
  Row change;
  float& decay;
};

}  // namespace

void append(const Attention& c, Plane plane, const Rows& entries, const Segment& segment) {
  CachedRows(c, plane, segment).write(segment.position, entries);
}

Rows attend(const Attention& c, Rows queries, const Segment& segment) {
  Rows output(queries.count, c.output.width);
  const int size = c.head_size;
  const auto first_seen = [&](int t) {
    return c.window > 0 ? std::max(0, segment.position + t + 1 - c.window) : 0;
  };
  const int oldest = first_seen(0), length = segment.position + segment.rows;
  Rows keys = CachedRows(c, Plane::Keys, segment).read(oldest, length);
  Rows values =
      c.latent_size > 0 ? keys : CachedRows(c, Plane::Values, segment).read(oldest, length);
  in_parallel(c.heads(), 8.0 * double(queries.values.size()) * keys.count, [&](int head) {
    const int kv_head = head / (c.heads() / c.kv_heads());
    for (int t = 0; t < queries.count; ++t) {
      const int first = first_seen(t) - oldest, end = segment.position + t + 1 - oldest;
      std::vector<double> shares(end - first);
      for (int p = first; p < end; ++p) {
        shares[p - first] =
            c.scale * dot(head_of(queries[t], head, size), head_of(keys[p], kv_head, size));
      }
      if (c.sinks) shares.push_back(values_of(c.sinks)[head]);
      softmax(shares);
      std::vector<double> mixed(c.value_size());
      for (int p = first; p < end; ++p) {
        const Row value = head_of(values[p], kv_head, size).last(mixed.size());
        for (size_t i = 0; i < mixed.size(); ++i) mixed[i] += shares[p - first] * value[i];
      }
      std::ranges::copy(mixed, head_of(output[t], head, c.value_size()).begin());
    }
  });
  return output;
}

Rows convolve(Rows x, const Convolution& convolution, Activation activation,
              const Segment& segment) {
  const int length = convolution.length, ring_rows = convolution.ring_rows();
  const Row ring =
      head_of(HostBuffer::floats(convolution.state), segment.state, convolution.state_floats());
  const auto input_at = [&](int position) {
    return head_of(ring, (position + ring_rows) % ring_rows, x.width);
  };
  const ConstRow taps = values_of(convolution.taps);
  for (int t = 0; t < x.count; ++t) {
    const int position = segment.position + t;
    std::ranges::copy(x[t], input_at(position).begin());
    for (int c = 0; c < x.width; ++c) {
      double sum = 0;
      for (int j = 0; j < length; ++j) {
        sum += double(taps[c * length + j]) * input_at(position - (length - 1) + j)[c];
      }
      x[t][c] = float(activate(activation, sum));
    }
  }
  return x;
}

Rows delta_rule(const GatedDelta& c, Rows qkv, const Segment& segment) {
  Rows output(qkv.count, c.output.width);
  const int size = c.head_size, settled = segment.rows - segment.drafts;
  const Row state = head_of(HostBuffer::floats(c.state), segment.state, c.state_floats());
  in_parallel(c.value_heads, 16.0 * double(output.values.size()) * size, [&](int h) {
    const auto logged = [&](int draft) {
      return head_of(state.last(c.log_floats()), h * most_drafts + draft, c.log_entry_floats());
    };
    Row matrix = head_of(state, h, size * size);
    for (int i = 0; i < segment.replay; ++i) DeltaUpdate(logged(i), size).apply(matrix);
    std::vector<float> unlogged(c.log_entry_floats()), draft_matrix;
    for (int t = 0; t < qkv.count; ++t) {
      if (t == settled) {
        draft_matrix.assign(matrix.begin(), matrix.end());
        matrix = draft_matrix;
      }
      const Row q = head_of(qkv[t], c.key_head_of(h), size);
      const Row k = head_of(qkv[t], c.key_heads + c.key_head_of(h), size);
      const Row v = head_of(qkv[t], 2 * c.key_heads + h, size);
      const double q_length = std::sqrt((dot(q, q) + c.epsilon) * size);
      const double k_length = std::sqrt(dot(k, k) + c.epsilon);
      const double rate = softplus(double(row_of(c.alpha, t)[h]) + values_of(c.alpha_bias)[h]);
      const double beta = sigmoid(row_of(c.beta, t)[h]);
      const DeltaUpdate update(t < settled ? unlogged : logged(t - settled), size);
      update.decay = float(std::exp(values_of(c.decay)[h] * rate));
      std::ranges::copy(k, update.key.begin());
      for (int i = 0; i < size; ++i) {
        const double recalled = update.decay * dot(head_of(matrix, i, size), k) / k_length;
        update.change[i] = float(beta * (v[i] - recalled) / k_length);
      }
      update.apply(matrix);
      for (int i = 0; i < size; ++i) {
        output[t][h * size + i] = float(dot(head_of(matrix, i, size), q) / q_length);
      }
    }
  });
  return output;
}

}  // namespace gannet::reference
