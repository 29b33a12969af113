// Prepares the input of products: normalized, cut into slabs, and for quantized weights rounded to
// signed bytes. gemm takes a scale for each block of the weights, so that it can sum a block in
// integers, and takes outliers out first. gemv waits for memory, and so can afford a scale for each
// 32 values in any format.
#pragma once

#include "kernels/cpu/simd/formats.h"
#include "kernels/cpu/simd/outliers.h"
#include "kernels/cpu/simd/pairs.h"
#include "kernels/cpu/simd/rows.h"

namespace gannet::cpu::GANNET_ISA {

// Each is as wide as keeps a tile's unpacked weights in the first-level cache.
struct FloatSlab {
  static constexpr int columns = 64;
  float values[columns];
};

struct alignas(cache_line) ByteSlab {
  static constexpr int columns = 256;
  int8_t quants[columns];
  int32_t seeds[16];  // For each group, -zero times the sum of its quants: where its Dot starts.
  float scales[8];    // One for each 32 columns, or just one.
  union {             // To multiply the weights' offsets.
    float sums[8];    // With eight scales and eight offsets: of each 32 values.
    int16_t quant_sums[16];  // Otherwise: of the quants that share an offset.
  };
  Outliers outliers;  // Only gemm's.
};
static_assert(ByteSlab::columns == OutlierRule::columns);

enum class Kernel { Gemv, Gemm };

constexpr int slab_vectors = ByteSlab::columns / lanes;

template <int BlockSize>
GANNET_INLINE void round_slab(const float* from, ByteSlab& slab) {
  const auto* values = reinterpret_cast<const Floats*>(from);
  constexpr int blocks = ByteSlab::columns / BlockSize;
  constexpr int block_vectors = BlockSize / lanes;
  Floats peaks[blocks];
  GANNET_UNROLL
  for (int block = 0; block < blocks; ++block) {
    peaks[block] = magnitude(values[block * block_vectors]);
    for (int i = 1; i < block_vectors; ++i) {
      peaks[block] = larger(peaks[block], magnitude(values[block * block_vectors + i]));
    }
  }
  fold<blocks * lanes, blocks>(peaks, larger);

  float inverses[std::max(blocks, lanes)];
  for (int i = 0; i * lanes < blocks; ++i) {
    const Floats peak = larger(peaks[i], splat(1e-30f));
    const Floats scales = peak * (1.0f / 127);
    std::memcpy(slab.scales + i * lanes, &scales, std::min(blocks, lanes) * sizeof(float));
    store(inverses + i * lanes, 127.0f / peak);
  }
  GANNET_UNROLL
  for (int i = 0; i < slab_vectors; ++i) {
    store_bytes(slab.quants + i * lanes, round_to_ints(values[i] * inverses[i / block_vectors]));
  }
}

template <int BlockSize, int GroupSize, int OffsetSize>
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
  constexpr int runs = ByteSlab::columns / OffsetSize;
  fold<groups, runs>(sums, plus);
  int32_t totals[std::max(runs, lanes)];
  for (int i = 0; i * lanes < runs; ++i) store(totals + i * lanes, seed_values(sums[i]));
  for (int i = 0; i < runs; ++i) {
    if constexpr (BlockSize == 32 && OffsetSize == 32) {
      slab.sums[i] = float(totals[i]) * slab.scales[i];
    } else {
      slab.quant_sums[i] = int16_t(totals[i]);
    }
  }
}

template <Kernel K, int BlockSize, int GroupSize, int OffsetSize, int Zero>
void encode_bytes(float* values, std::byte* to) {
  auto& slab = *reinterpret_cast<ByteSlab*>(to);
  if constexpr (K == Kernel::Gemm) slab.outliers.take_from(values);
  round_slab<BlockSize>(values, slab);
  sum_slab<BlockSize, GroupSize, OffsetSize>(Zero, slab);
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
    constexpr int block_size = Block::family == Family::Large && K == Kernel::Gemm ? 256 : 32;
    return {encode_bytes<K, block_size, Seeded::group_size, Block::offset_size, Seeded::zero>,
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
