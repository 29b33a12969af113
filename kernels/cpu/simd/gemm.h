// The product of a tile of rows with many tokens.
#pragma once

#include "kernels/cpu/simd/products.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int gemm_rows = tile_rows;
constexpr int gemm_tokens = tile_tokens;
constexpr int most_task_tiles = 1;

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
      Floats totals[T][P];
      GANNET_FOR_TILE(t, p) totals[t][p] = load<Floats>(sums + t * tile_rows + p * lanes);
      for (int i = 0; i < blocks; ++i) Operand<Block>::add(weights[i], input, i, totals);
      GANNET_FOR_TILE(t, p) store(sums + t * tile_rows + p * lanes, totals[t][p]);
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
