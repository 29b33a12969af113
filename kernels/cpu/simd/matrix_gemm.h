// gemm on matrix units, in place of gemm.h. Every format's weights are decoded to bf16, so no scale
// has to be applied between one matrix product and the next.
#pragma once

#include "kernels/cpu/simd/matrices.h"
#include "kernels/cpu/simd/products.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int gemm_rows = strip_rows;
constexpr int gemm_tokens = matrix_tokens;
// The prepared input does not fit the second-level cache, so a task takes many tiles through each
// part of it.
constexpr int most_task_tiles = 8;
// The decoded weights of so many columns of a tile stay in the first-level cache.
constexpr int pass_depth = 512;

// The nearest bf16, in the top half of each lane.
GANNET_INLINE Words rounded(Floats values) { return Words(values) + 0x8000; }
GANNET_INLINE Floats rest_of(Floats values) {
  return values - Floats(rounded(values) & 0xffff0000);
}
GANNET_INLINE Words rounded_pair(Floats first, Floats second) {
  return rounded(first) >> 16 | (rounded(second) & 0xffff0000);
}

// F32 and F16 weights have more bits than a bf16. They and their input are each a bf16 and a rest,
// and three of the four products of those are added up.
template <typename Block>
constexpr int terms_of = std::is_same_v<Block, F32> || std::is_same_v<Block, F16> ? 3 : 1;

// For each 32 columns, a cache line for each term. One more spreads tokens over a cache's sets.
template <int Terms>
struct Bf16Slab {
  static constexpr int columns = Terms == 1 ? 256 : 64;
  static constexpr int steps = columns / matrix_depth * Terms;
  static constexpr int bytes = (steps + 1) * cache_line;

  static void encode(float* values, std::byte* to) {
    const auto narrowed = [](Floats x) {
      return __builtin_convertvector(rounded(x) >> 16, Halves);
    };
    for (int column = 0; column < columns; column += lanes) {
      const auto x = load<Floats>(values + column);
      std::byte* first = to + column / matrix_depth * Terms * cache_line +
                         column % matrix_depth * sizeof(uint16_t);
      store(first, narrowed(x));
      if constexpr (Terms == 3) {
        store(first + cache_line, narrowed(x));
        store(first + 2 * cache_line, narrowed(rest_of(x)));
      }
    }
  }
};

template <typename Block, typename Slab = Bf16Slab<terms_of<Block>>>
constexpr InputForm gemm_form_of{Slab::encode, Slab::columns, Slab::bytes};

// Calls keep(pair, first, second) with each pair of a block's columns.
template <typename Block, typename Keep>
GANNET_INLINE void decode_pairs(const Block& block, Keep keep) {
  if constexpr (Block::family == Family::Float) {
    GANNET_UNROLL
    for (int i = 0; i < Block::block_size; i += 2) keep(i / 2, block.value(i), block.value(i + 1));
  } else {
    constexpr uint32_t flip = Block::bits == 8 && Block::zero == 0 ? 0x80808080 : 0;
    constexpr int quads = Block::group_size / 4;
    repeat<Block::block_size / Block::group_size, Block::unrolled>(
        [&](int group) GANNET_INLINE_LAMBDA {
          const Affine affine = affine_of<Block>(block, group);
          const Floats offset = affine.offset - affine.scale * float(flip != 0 ? 128 : Block::zero);
          GANNET_UNROLL
          for (int quad = group * quads; quad < (group + 1) * quads; ++quad) {
            const Words bytes = block.quants(quad) ^ flip;
            // A byte that is left in its place is so many times too large, and the scale makes up
            // for it.
            const auto weight = [&](Words code, float excess) GANNET_INLINE_LAMBDA {
              return to_floats(Ints(code)) * (affine.scale * (1 / excess)) + offset;
            };
            keep(2 * quad, weight(bytes & 0xff, 1), weight(bytes & 0xff00, 0x1p8f));
            keep(2 * quad + 1, weight(bytes & 0xff0000, 0x1p16f), weight(bytes >> 24, 1));
          }
        });
  }
}

// One pass of one tile of a matrix.
template <typename Block>
struct MatrixTile {
  static constexpr int terms = terms_of<Block>;
  using Slab = Bf16Slab<terms>;
  static constexpr int slab_steps = Slab::steps;
  static constexpr int slabs = pass_depth / matrix_depth / slab_steps;
  static constexpr int columns = slabs * Slab::columns;

  WeightMatrix weights[slabs * slab_steps][strip_panels];
  int steps;

  [[gnu::noinline]] void decode(const StripBlocks<Block>* blocks, int width) {
    constexpr int pairs = matrix_depth / 2;
    steps = width / matrix_depth * terms;
    for (int i = 0; i < width / Block::block_size; ++i) {
      for (int p = 0; p < strip_panels; ++p) {
        const unsigned start = i * Block::block_size / 2;
        auto* const first_step = &weights[start / pairs * terms];
        decode_pairs(blocks[i][p], [&](unsigned pair, Floats a, Floats b) GANNET_INLINE_LAMBDA {
          auto* step = first_step + pair / pairs * terms;
          const unsigned place =
              (Block::block_size < matrix_depth ? start % pairs : 0) + pair % pairs;
          step[0][p][place] = rounded_pair(a, b);
          if constexpr (terms == 3) {
            step[1][p][place] = rounded_pair(rest_of(a), rest_of(b));
            step[2][p][place] = rounded_pair(a, b);
          }
        });
      }
    }
  }

  // `between` is called after each step, to do what should overlap the matrix units' work.
  template <int T, typename Between>
  GANNET_INLINE void multiply(const std::byte* slab, size_t slab_stride, bool fresh, float* sums,
                              Between between) const {
    MatrixSums<T> totals;
    fresh ? totals.clear() : totals.read(sums);
    for (int first = 0; first < steps; first += slab_steps, slab += slab_stride) {
      for (int step = first; step < std::min(first + slab_steps, steps); ++step) {
        totals.add(slab + (step - first) * cache_line, Slab::bytes, weights[step]);
        between();
      }
    }
    totals.write(sums);
  }
};

// Brings memory into the second-level cache, a little at each call.
class Trickle {
 public:
  Trickle(const void* from, size_t bytes, size_t calls)
      : next_(static_cast<const char*>(from)),
        end_(next_ + bytes),
        each_((bytes / cache_line / calls + 1) * cache_line) {}

  GANNET_INLINE void operator()() {
    for (const char* stop = std::min(next_ + each_, end_); next_ < stop; next_ += cache_line) {
      prefetch<Cache::Second>(next_, cache_line);
    }
  }

 private:
  const char* next_;
  const char* end_;
  size_t each_;
};

// Tile `tile` of the sums meets the part of the epilogue that is for its rows.
inline Epilogue epilogue_of_tile(Epilogue all, int tile, size_t tile_floats) {
  const int row = tile * strip_rows;
  all.output = all.output.from(0, row);
  all.residual = all.residual.from(0, row);
  all.width = std::min(all.width - row, +strip_rows);
  if (all.bias != nullptr) all.bias += row;
  if (all.gate) all.gate.data += tile * tile_floats;
  return all;
}

template <typename Block>
void gemm(const std::byte* strips, int tiles, int columns, const PreparedInput& input, float* sums,
          const Epilogue& epilogue) {
  using Tile = MatrixTile<Block>;
  constexpr size_t slab_bytes = Tile::Slab::bytes;
  [[maybe_unused]] const MatrixRegisters registers;
  const int tokens = (input.tokens + matrix_tokens - 1) / matrix_tokens * matrix_tokens;
  const size_t tile_floats = size_t(tokens) * strip_rows, row_blocks = columns / Block::block_size;
  const size_t calls =
      (tokens + 2 * matrix_tokens - 1) / (2 * matrix_tokens) * Tile::slabs * Tile::slab_steps;
  const auto blocks_at = [&](int tile, int column) {
    return reinterpret_cast<const StripBlocks<Block>*>(strips) + tile * row_blocks +
           column / Block::block_size;
  };
  Tile tile;
  const std::byte* slab = input.data;
  for (int first = 0; first < columns; first += Tile::columns) {
    const bool is_last = first + Tile::columns >= columns;
    const std::byte* next_slab = slab + Tile::slabs * input.slab_stride;
    Trickle next_input(next_slab,
                       is_last ? 0 : (Tile::slabs - 1) * input.slab_stride + tokens * slab_bytes,
                       calls * tiles);
    for (int t = 0; t < tiles; ++t) {
      tile.decode(blocks_at(t, first), std::min(+Tile::columns, columns - first));
      Trickle next_weights(
          t + 1 < tiles ? blocks_at(t + 1, first) : blocks_at(0, first + Tile::columns),
          Tile::columns / Block::block_size * sizeof(StripBlocks<Block>), calls);
      const auto between = [&]() GANNET_INLINE_LAMBDA { next_input(), next_weights(); };
      const Epilogue own = epilogue_of_tile(epilogue, t, tile_floats);
      float* tile_sums = sums + t * tile_floats;
      for (int token = 0; token < tokens; token += 2 * matrix_tokens) {
        const int end =
            is_last && own.output ? std::min(token + 2 * matrix_tokens, input.tokens) : token;
        int asked = token;
        const auto with_results = [&]() GANNET_INLINE_LAMBDA {
          between();
          for (const int stop = std::min(asked + 2, end); asked < stop; ++asked) {
            prefetch<Cache::Second>(own.output[asked], strip_rows * sizeof(float));
            if (own.residual)
              prefetch<Cache::Second>(own.residual[asked], strip_rows * sizeof(float));
          }
        };
        const std::byte* from = slab + token * slab_bytes;
        float* to = tile_sums + token * strip_rows;
        if (token + matrix_tokens < tokens) {
          tile.template multiply<2>(from, input.slab_stride, first == 0, to, with_results);
        } else {
          tile.template multiply<1>(from, input.slab_stride, first == 0, to, with_results);
        }
        if (end > token) finish<strip_panels>(tile_sums, token, end, own);
      }
    }
    slab = next_slab;
  }
}

}  // namespace gannet::cpu::GANNET_ISA
