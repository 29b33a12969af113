// The product of a tile of rows with many tokens.
#pragma once

#include "kernels/cpu/simd/products.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int gemm_rows = tile_rows;
constexpr int gemm_tokens = tile_tokens;
constexpr int most_task_tiles = 1;

// Adds up the groups of a large block, each times its factor and its run's multiple.
template <typename Block, bool Short, typename Source, int P, int T>
GANNET_INLINE void add_groups(const Source (&weights)[P], const ByteSlab* input,
                              typename Source::Factor (&totals)[T][P]) {
  for (unsigned group = 0; group < Source::groups; ++group) {
    Dot<Block::bits> dots[T][P];
    dot_group<Block, Kernel::Gemm>(weights, group, input, group, dots);
    GANNET_FOR_TILE(t, p) {
      const auto factor = [&](int token) GANNET_INLINE_LAMBDA {
        return weights[p].factors[group].times(
            input[token].multiples[group * Block::group_size / 32]);
      };
      if constexpr (paired<T>) {
        totals[t][p] =
            dots[t][p].add_scaled(totals[t][p], tangle(factor(t & ~1), factor(t | 1), t));
      } else if constexpr (Short) {
        totals[t][p] = dots[t][p].add_scaled_short(totals[t][p], factor(t));
      } else {
        totals[t][p] = dots[t][p].add_scaled(totals[t][p], factor(t));
      }
    }
  }
  if constexpr (paired<T>) untangle(totals);
}

template <typename Block, Kernel K, typename Source, int P, int T>
requires(Block::family == Family::Large && K == Kernel::Gemm) GANNET_INLINE
    void add_block(const Source (&weights)[P], const ByteSlab* input, int /*index*/,
                   Floats (&sums)[T][P]) {
  typename Source::Factor totals[T][P] = {};
  bool is_short = has_short_dots<Block>;
  for (int t = 0; t < T; ++t) is_short = is_short && !input[t].may_overflow;
  if (is_short) {
    add_groups<Block, has_short_dots<Block>>(weights, input, totals);
  } else {
    add_groups<Block, false>(weights, input, totals);
  }
  Floats block[T][P];
  GANNET_FOR_TILE(t, p) block[t][p] = to_floats(totals[t][p]) * weights[p].scale();
  if constexpr (Block::has_offset) {
    Ints mins[T][P] = {};
    GANNET_UNROLL
    for (int pair = 0; pair < 128 / Block::offset_size; ++pair) {
      GANNET_FOR_TILE(t, p) {
        mins[t][p] =
            add_pairs(mins[t][p], weights[p].min_pair(pair), input[t].quant_sums + 2 * pair);
      }
    }
    GANNET_FOR_TILE(t, p) {
      make_opaque(block[t][p]);  // Or x86 and ARM may each fuse a different product.
      block[t][p] -= to_floats(mins[t][p]) * weights[p].min_scale();
    }
  }
  GANNET_FOR_TILE(t, p) sums[t][p] += block[t][p] * input[t].unit;
}

// A block of a format in the form in which gemm multiplies it, and the input that this takes.
template <typename Block>
struct Operand : Unpacked<Block> {
  using Slab = SlabOf<Block>;
  static constexpr InputForm form = input_form_of<Block, Kernel::Gemm>();

  GANNET_INLINE void fill(const Block& block) {
    Unpacked<Block>::fill(block);
    if constexpr (Block::family != Family::Float && paired<tile_tokens>) {
      pair_weights(this->bytes, Block::zero);
    }
  }

  // Each row's weight in one column of the block.
  GANNET_INLINE Floats weight(unsigned column) const {
    const auto [scale, offset] = affine_of<Block>(*this, column / Block::group_size);
    const Floats scaled = to_floats(centred_quant(column)) * scale;
    return Block::has_offset ? scaled + offset : scaled;
  }

  // As add_block.
  template <int P, int T>
  GANNET_INLINE static void add(const Operand (&weights)[P], const Slab* input, int index,
                                Floats (&sums)[T][P]) {
    add_block<Block, Kernel::Gemm>(weights, input, index, sums);
  }

 private:
  GANNET_INLINE Ints centred_quant(unsigned column) const {
    if constexpr (paired<tile_tokens>) {
      return byte_at<true>(unpaired(this->bytes, column / 4), column % 4);
    } else {
      constexpr bool is_signed = Block::bits == 8 && Block::zero == 0;
      return byte_at<is_signed>(this->bytes[column / 4], column % 4) - Block::zero;
    }
  }
};

template <typename Block>
constexpr InputForm gemm_form_of = Operand<Block>::form;

// One slab of one tile of a matrix.
template <typename Block>
struct Tile {
  using Slab = typename Operand<Block>::Slab;
  static constexpr int max_blocks = Slab::columns / Block::block_size;
  Operand<Block> weights[max_blocks][tile_panels];
  int blocks;

  // Takes the slab that starts at block `first`, of strips that are `row_blocks` long.
  [[gnu::noinline]] void unpack(const Block* strips, int first, int row_blocks) {
    blocks = std::min(+max_blocks, row_blocks - first);
    for (int p = 0; p < tile_panels; ++p) {
      const Block* panel = strips + p / strip_panels * strip_panels * row_blocks + p % strip_panels;
      for (int i = 0; i < blocks; ++i) {
        const Block& block = panel[(first + i) * strip_panels];
        prefetch<Cache::Second>(&block + max_blocks * strip_panels, sizeof(Block));
        weights[i][p].fill(block);
      }
    }
  }

  // Adds to, or if `fresh` sets, the sums of tile_tokens tokens.
  [[gnu::noinline]] void multiply(const Slab* input, bool fresh, float* sums) const {
    constexpr int P = tile_panels;
    constexpr int T = tile_tokens;
    if (fresh) GANNET_FOR_TILE(t, p) store(sums + t * tile_rows + p * lanes, Floats{});
    if constexpr (max_blocks == 1) {
      Operand<Block>::add(weights[0], input, 0, *reinterpret_cast<Floats(*)[T][P]>(sums));
    } else {
      Floats totals[T][P] = {};
      for (int i = 0; i < blocks; ++i) Operand<Block>::add(weights[i], input, i, totals);
      GANNET_FOR_TILE(t, p) {
        float* sum = sums + t * tile_rows + p * lanes;
        store(sum, load<Floats>(sum) + totals[t][p] * input[t].unit);
      }
    }
    if constexpr (Block::family != Family::Float) {
      for (int t = 0; t < T; ++t) add_outliers(input[t].outliers, sums + t * tile_rows);
    }
  }

 private:
  GANNET_INLINE void add_outliers(const Outliers& outliers, float* sums) const {
    for (int i = 0; i < outliers.count; ++i) {
      const unsigned column = outliers.columns[i];
      const float value = outliers.values[i];
      GANNET_UNROLL
      for (int p = 0; p < tile_panels; ++p) {
        const Floats weight =
            weights[column / Block::block_size][p].weight(column % Block::block_size);
        store(sums + p * lanes, load<Floats>(sums + p * lanes) + weight * value);
      }
    }
  }
};

// A slab of weights is unpacked once, and meets every token. The epilogue runs along with the last
// slab, so that its scattered reads and writes overlap with arithmetic.
template <typename Block>
void gemm(const std::byte* strips, int /*tiles*/, int columns, const PreparedInput& input,
          float* sums, const Epilogue& epilogue) {
  const int row_blocks = columns / Block::block_size;
  const std::byte* slab = input.data;
  Tile<Block> tile;
  for (int first = 0; first < row_blocks; first += tile.max_blocks, slab += input.slab_stride) {
    tile.unpack(reinterpret_cast<const Block*>(strips), first, row_blocks);
    const bool finishing = first + tile.max_blocks >= row_blocks && epilogue.output;
    for (int token = 0; token < input.tokens; token += tile_tokens) {
      const int end = finishing ? std::min(token + tile_tokens, input.tokens) : token;
      for (int t = token; t < end; ++t) {
        prefetch<Cache::Second>(epilogue.output[t], tile_rows * sizeof(float));
        if (epilogue.residual)
          prefetch<Cache::Second>(epilogue.residual[t], tile_rows * sizeof(float));
      }
      const auto* tokens = reinterpret_cast<const typename Tile<Block>::Slab*>(slab) + token;
      prefetch(tokens + tile_tokens, tile_tokens * sizeof(*tokens));
      tile.multiply(tokens, first == 0, sums + token * tile_rows);
      if (finishing) finish<tile_panels>(sums, token, end, epilogue);
    }
  }
}

}  // namespace gannet::cpu::GANNET_ISA
