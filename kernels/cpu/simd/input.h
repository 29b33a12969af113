// Prepares the input of products: normalized, cut into slabs, and for quantized weights rounded to
// signed bytes, with a scale for each run of 32 values. gemm's has two refinements, which
// kernels/prompt_rounding.h explains.
#pragma once

#include "kernels/cpu/simd/outliers.h"
#include "kernels/cpu/simd/pairs.h"
#include "kernels/cpu/simd/rows.h"
#include "kernels/cpu/simd/unpacked.h"

namespace gannet::cpu::GANNET_ISA {

// Each is as wide as keeps a tile's unpacked weights in the first-level cache.
struct FloatSlab {
  static constexpr int columns = 64;
  static constexpr float unit = 1;
  float values[columns];
};

// What gemm's slab has besides its quants. A quant is worth its run's multiple times the unit.
struct PromptScales {
  int32_t multiples[8];
  float unit;
  Outliers outliers;
};

struct ByteSlab : PromptScales {
  static constexpr int columns = 256;
  static constexpr int runs = 8;
  bool may_overflow;  // See may_overflow_shorts().
  alignas(cache_line) int8_t quants[columns];
  int32_t seeds[16];   // For each group, -zero times the sum of its quants: where its Dot starts.
  union {              // Of the quants that share an offset of the weights.
    float sums[runs];  // Times their scale or multiple.
    int16_t quant_sums[16];  // Times any multiple, for offsets that are summed in integers.
  };
  float scales[runs];  // gemv's.
};
static_assert(ByteSlab::columns == OutlierRule::columns);

enum class Kernel { Gemv, Gemm };

constexpr int slab_vectors = ByteSlab::columns / lanes;

// Sets the unit and the multiples, and raises each run's peak to 127 times its scale.
GANNET_INLINE void share_unit(Floats* peaks, ByteSlab& slab) {
  Floats highest = peaks[0];
  for (int i = 1; i * lanes < ByteSlab::runs; ++i) highest = larger(highest, peaks[i]);
  const float share = reduce(highest, larger) / most_scale_multiple;
  for (int i = 0; i * lanes < ByteSlab::runs; ++i) {
    Ints multiples = splat(1);
    GANNET_UNROLL
    for (int m = 1; m < most_scale_multiple; ++m)
      multiples = peaks[i] > share * float(m) ? splat(m + 1) : multiples;
    std::memcpy(slab.multiples + i * lanes, &multiples,
                std::min(+ByteSlab::runs, lanes) * sizeof(int32_t));
    peaks[i] = to_floats(multiples) * share;
  }
  slab.unit = share * (1.0f / 127);
}

template <Kernel K>
GANNET_INLINE void round_slab(float* from, ByteSlab& slab) {
  if constexpr (K == Kernel::Gemm) slab.outliers.take_from(from);
  const auto* values = reinterpret_cast<const Floats*>(from);
  constexpr int runs = ByteSlab::runs, run_vectors = slab_vectors / runs;
  Floats peaks[runs];
  GANNET_UNROLL
  for (int run = 0; run < runs; ++run) {
    peaks[run] = magnitude(values[run * run_vectors]);
    for (int i = 1; i < run_vectors; ++i) {
      peaks[run] = larger(peaks[run], magnitude(values[run * run_vectors + i]));
    }
  }
  fold<runs * lanes, runs>(peaks, larger);
  for (int i = 0; i * lanes < runs; ++i) peaks[i] = larger(peaks[i], splat(1e-30f));
  if constexpr (K == Kernel::Gemm) share_unit(peaks, slab);

  float inverses[std::max(runs, lanes)];
  for (int i = 0; i * lanes < runs; ++i) {
    store(inverses + i * lanes, 127.0f / peaks[i]);
    if constexpr (K == Kernel::Gemv) {
      const Floats scales = peaks[i] * (1.0f / 127);
      std::memcpy(slab.scales + i * lanes, &scales, std::min(runs, lanes) * sizeof(float));
    }
  }
  GANNET_UNROLL
  for (int i = 0; i < slab_vectors; ++i) {
    store_bytes(slab.quants + i * lanes, round_to_ints(values[i] * inverses[i / run_vectors]));
  }
}

template <Kernel K, bool FloatSums, int GroupSize, int OffsetSize>
GANNET_INLINE void sum_slab(int zero, ByteSlab& slab) {
  constexpr int groups = ByteSlab::columns / GroupSize;
  Seeds sums[slab_vectors / 4];
  GANNET_UNROLL
  for (int i = 0; i < slab_vectors / 4; ++i) {
    sums[i] = sum_bytes(load<Words>(slab.quants + i * sizeof(Words)));
  }
  fold<64, groups>(sums, plus);
  for (int i = 0; i * lanes < groups; ++i) {
    store(slab.seeds + i * lanes, -(sums[i] * uint8_t(zero)));
  }
  constexpr int offsets = ByteSlab::columns / OffsetSize;
  fold<groups, offsets>(sums, plus);
  int32_t totals[std::max(offsets, lanes)];
  for (int i = 0; i * lanes < offsets; ++i) store(totals + i * lanes, seed_values(sums[i]));
  for (int i = 0; i < offsets; ++i) {
    const int run = i * OffsetSize / 32;
    const int32_t total = K == Kernel::Gemm ? totals[i] * slab.multiples[run] : totals[i];
    if constexpr (FloatSums) {
      slab.sums[i] = K == Kernel::Gemm ? float(total) : float(total) * slab.scales[i];
    } else {
      slab.quant_sums[i] = int16_t(total);
    }
  }
}

// Whether some run's product with weights from 0 to 15 could overflow 16 bits. A model's seldom
// can.
GANNET_INLINE bool may_overflow_shorts(const ByteSlab& slab) {
  using Bytes [[gnu::vector_size(sizeof(Words))]] = int8_t;
  Seeds above[slab_vectors / 4], below[slab_vectors / 4];
  GANNET_UNROLL
  for (int i = 0; i < slab_vectors / 4; ++i) {
    const auto quants = load<Bytes>(slab.quants + i * sizeof(Words));
    above[i] = sum_bytes(Words(larger(quants, Bytes{})));
    below[i] = sum_bytes(Words(larger(-quants, Bytes{})));
  }
  fold<64, ByteSlab::runs>(above, plus);
  fold<64, ByteSlab::runs>(below, plus);
  const Ints sums = larger(seed_values(above[0]), seed_values(below[0]));
  return reduce(to_floats(sums), larger) * 15 > INT16_MAX;
}

template <Kernel K, bool FloatSums, int GroupSize, int OffsetSize, int Zero>
void encode_bytes(float* values, std::byte* to) {
  auto& slab = *reinterpret_cast<ByteSlab*>(to);
  round_slab<K>(values, slab);
  sum_slab<K, FloatSums, GroupSize, OffsetSize>(Zero, slab);
  if constexpr (K == Kernel::Gemm && !FloatSums && has_short_dots<Q4_K>)
    slab.may_overflow = may_overflow_shorts(slab);
}

inline void encode_floats(float* values, std::byte* to) {
  std::memcpy(to, values, sizeof(FloatSlab));
}

template <typename Block>
using SlabOf = std::conditional_t<Block::family == Family::Float, FloatSlab, ByteSlab>;

template <typename Block, Kernel K>
constexpr InputForm input_form_of() {
  if constexpr (Block::family == Family::Float) {
    return {encode_floats, FloatSlab::columns, sizeof(FloatSlab)};
  } else {
    // A large format that reads no seeds can share Q6_K's form.
    using Seeded =
        std::conditional_t<Block::family == Family::Large && Block::zero == 0, Q6_K, Block>;
    constexpr bool float_sums =
        Block::family == Family::Small || (K == Kernel::Gemv && Block::offset_size == 32);
    return {encode_bytes<K, float_sums, Seeded::group_size, Block::offset_size, Seeded::zero>,
            ByteSlab::columns, sizeof(ByteSlab)};
  }
}

inline void prepare_row(const float* input, int columns, const NormWeights& norm,
                        const InputForm& form, std::byte* to, size_t slab_stride) {
  const float factor = norm.weight != nullptr ? inverse_rms(input, norm) : 1;
  for (int first = 0; first < columns; first += form.slab_columns, to += slab_stride) {
    // The next token's slab was last in the caches of all the cores that read it.
    for (int i = 0; i < form.slab_bytes; i += cache_line)
      __builtin_prefetch(to + form.slab_bytes + i, 1);
    Floats values[slab_vectors];
    const int vectors = std::min(form.slab_columns, columns - first) / lanes;
    for (int i = 0; i < vectors; ++i) {
      const int column = first + i * lanes;
      prefetch(input + column + 2 * ByteSlab::columns, sizeof(Floats));
      values[i] = load<Floats>(input + column);
      if (norm.weight != nullptr) values[i] *= factor * load<Floats>(norm.weight + column);
    }
    for (int i = vectors; i < form.slab_columns / lanes; ++i) values[i] = Floats{};
    form.encode(reinterpret_cast<float*>(values), to);
  }
}

template <typename Slab, int T = tile_tokens>
void pair_slabs(Slab* tokens) {
  if constexpr (paired<T>) {
    for (int t = 0; t < T; t += 2) pair_tokens(tokens[t].quants, tokens[t + 1].quants);
  }
}

inline void prepare_input(Rows input, int columns, const NormWeights& norm, const InputForm& form,
                          const PreparedInput& to, int places) {
  for (int token = 0; token < places; ++token) {
    prepare_row(input[std::min(token, to.tokens - 1)], columns, norm, form,
                to.data + token * form.slab_bytes, to.slab_stride);
  }
  if (to.for_gemv || form.encode == encode_floats) return;
  for (int slab = 0; slab * ByteSlab::columns < columns; ++slab) {
    pair_slabs(reinterpret_cast<ByteSlab*>(to.data + slab * to.slab_stride));
  }
}

}  // namespace gannet::cpu::GANNET_ISA
