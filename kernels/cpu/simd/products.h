// The arithmetic of matrix products, and gemv. A lane is a matrix row, and the input is broadcast,
// so nothing is summed across lanes. gemv and gemm share their arithmetic: gemv reads packed
// blocks, and gemm unpacked ones. gemv takes the same float steps for a token however many others
// it has, so the token gets the same bits.
#pragma once

#include "kernels/cpu/simd/input.h"
#include "kernels/cpu/simd/packing.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int tile_rows = tile_panels * lanes;

// Whether the tokens are multiplied in pairs: see pairs.h.
template <Kernel K, int T>
constexpr bool in_pairs = paired<T> && (K == Kernel::Gemm);

// gemv asks for weights this many bytes past the blocks in use. Measured on a Zen 4 and a Zen 3.
constexpr int prefetch_distance = lanes == 16 ? 4096 : 2048;
// On a busy Zen 4 host, asking the second level streams a third more than asking the first.
#ifdef GANNET_ISA_X86
constexpr Cache stream_cache = Cache::Second;
#else
constexpr Cache stream_cache = Cache::First;
#endif

#if defined(GANNET_ISA_X86) && defined(GANNET_MATRICES)
constexpr size_t prefetch_step = 4 * cache_line;
#else
constexpr size_t prefetch_step = cache_line;
#endif

// Asks for the memory that will be read once so many bytes from `at` have been, and a little more.
GANNET_INLINE void prefetch_stream(const void* at, size_t bytes) {
#if defined(GANNET_ISA_X86) && defined(GANNET_MATRICES)
  // A Xeon with AMX streams a fifth more if it is asked for four pages by turns, where a Zen 5
  // loses a third. Each four lines of one run of pages stand for a line in each page of the next.
  constexpr uintptr_t page = 4096, pages = 4, run = pages * page;
  GANNET_UNROLL
  for (size_t i = 0; i < bytes; i += pages * cache_line) {
    const uintptr_t place = (reinterpret_cast<uintptr_t>(at) + i) % run;
    const char* first = static_cast<const char*>(at) + i + (run - place) + place / pages;
    GANNET_UNROLL
    for (size_t p = 0; p < pages; ++p) prefetch<Cache::Third>(first + p * page, cache_line);
  }
#else
  prefetch<stream_cache>(static_cast<const char*>(at) + prefetch_distance, bytes);
#endif
}

// Each group of a block prefetches its share, so that the requests are evenly spread.
template <int Groups, typename Source, int P>
GANNET_INLINE void prefetch_share(const Source (&weights)[P], int group) {
  constexpr size_t steps = (sizeof(weights) + prefetch_step - 1) / prefetch_step;
  const size_t first = steps * group / Groups;
  prefetch_stream(reinterpret_cast<const char*>(weights + P) + first * prefetch_step,
                  (steps * (group + 1) / Groups - first) * prefetch_step);
}

// The integer products of one group. It is the weights' `group`, and the slab's `slab_group`.
template <typename Block, Kernel K, typename Source, int P, int T>
GANNET_INLINE void dot_group(const Source (&weights)[P], int group, const ByteSlab* input,
                             int slab_group, Dot<Block::bits> (&dots)[T][P]) {
  constexpr int steps = Block::group_size / 4;
  constexpr bool seeded = Block::zero != 0 && !in_pairs<K, T>;
  const int column = slab_group * Block::group_size;
  GANNET_FOR_TILE(t, p) {
    dots[t][p] = Dot<Block::bits>::from(seeded ? input[t].seeds[slab_group] : 0);
  }
  if constexpr (in_pairs<K, T>) {
    dot_pairs(weights, group * steps, input, column, steps / 2, dots);
  } else {
    GANNET_UNROLL
    for (int step = 0; step < steps; ++step) {
      Words quants[P];
      GANNET_UNROLL
      for (int p = 0; p < P; ++p) {
        quants[p] = weights[p].quants(group * steps + step);
        if constexpr (T > 1) make_opaque(quants[p]);  // Or it may be loaded again for each token.
      }
      GANNET_FOR_TILE(t, p) dots[t][p].add(quants[p], input[t].quants + column, step);
    }
  }
}

// Each add_block adds to `sums` the products of one block with block `index` of T tokens' slabs.
template <typename Block, Kernel K, typename Source, int P, int T>
requires(Block::family == Family::Float) GANNET_INLINE
    void add_block(const Source (&weights)[P], const FloatSlab* input, int index,
                   Floats (&sums)[T][P]) {
  if constexpr (K == Kernel::Gemv) prefetch_share<1>(weights, 0);
  // gemv has too few sums to hide their latency, so each block starts its own.
  Floats own[T][P];
  GANNET_FOR_TILE(t, p) own[t][p] = K == Kernel::Gemv ? Floats{} : sums[t][p];
  GANNET_UNROLL
  for (int i = 0; i < Block::block_size; ++i) {
    GANNET_FOR_TILE(t, p) {
      own[t][p] += weights[p].value(i) * input[t].values[index * Block::block_size + i];
    }
  }
  GANNET_FOR_TILE(t, p) sums[t][p] = K == Kernel::Gemv ? sums[t][p] + own[t][p] : own[t][p];
}

// gemm's sums here are in the input's units.
template <typename Block, Kernel K, typename Source, int P, int T>
requires(Block::family == Family::Small) GANNET_INLINE
    void add_block(const Source (&weights)[P], const ByteSlab* input, int index,
                   Floats (&sums)[T][P]) {
  if constexpr (K == Kernel::Gemv) prefetch_share<1>(weights, 0);
  constexpr int groups = Block::block_size / Block::group_size;
  repeat<groups, K == Kernel::Gemv>([&](int group) GANNET_INLINE_LAMBDA {
    const int slab_group = index * groups + group;
    const int run = slab_group / (32 / Block::group_size);
    Dot<Block::bits> dots[T][P];
    dot_group<Block, K>(weights, group, input, slab_group, dots);
    if constexpr (in_pairs<K, T>) untangle(dots);
    GANNET_FOR_TILE(t, p) {
      const Floats dot = to_floats(dots[t][p].total());
      if constexpr (K == Kernel::Gemv) {
        sums[t][p] += dot * (weights[p].scale(group) * input[t].scales[run]);
      } else {
        sums[t][p] += dot * weights[p].scales[group].times(input[t].multiples[run]);
      }
      if constexpr (Block::has_offset) sums[t][p] += weights[p].offset() * input[t].sums[run];
    }
  });
}

template <typename Block, Kernel K, typename Source, int P, int T>
requires(Block::family == Family::Large && K == Kernel::Gemv) GANNET_INLINE
    void add_block(const Source (&weights)[P], const ByteSlab* input, int /*index*/,
                   Floats (&sums)[T][P]) {
  constexpr int run_groups = 32 / Block::group_size;
  Floats block[T][P] = {};
  Floats mins[T][P] = {};
  repeat<8, Block::unrolled>([&](int run) GANNET_INLINE_LAMBDA {
    Scaled totals[T][P] = {};
    GANNET_UNROLL
    for (int i = 0; i < run_groups; ++i) {
      const int group = run * run_groups + i;
      if constexpr (Block::unrolled) prefetch_share<8 * run_groups>(weights, group);
      Dot<Block::bits> dots[T][P];
      dot_group<Block, K>(weights, group, input, group, dots);
      GANNET_FOR_TILE(t, p) {
        totals[t][p] = dots[t][p].add_scaled(totals[t][p], weights[p].factor(group));
      }
      // Otherwise the compiler keeps packed words for the groups to come, and spills them.
      asm volatile("" : : : "memory");
      GANNET_FOR_TILE(t, p) make_opaque(totals[t][p]);
    }
    GANNET_FOR_TILE(t, p) {
      block[t][p] += to_floats(totals[t][p]) * input[t].scales[run];
      make_opaque(block[t][p]);
      if constexpr (Block::has_offset) {
        if constexpr (Block::offset_size == 32) {
          mins[t][p] += to_floats(Ints(weights[p].min(run))) * input[t].sums[run];
        } else {
          const Ints both =
              add_pairs(Ints{}, weights[p].min_pair(run), input[t].quant_sums + 2 * run);
          mins[t][p] += to_floats(both) * input[t].scales[run];
        }
        make_opaque(mins[t][p]);
      }
    }
  });
  GANNET_FOR_TILE(t, p) {
    sums[t][p] += block[t][p] * weights[p].scale();
    if constexpr (Block::has_offset) sums[t][p] -= mins[t][p] * weights[p].min_scale();
  }
}

// Runs the epilogue for the tokens from `first` to before `end`, each of which has V vectors of
// sums.
template <int V>
[[gnu::noinline, gnu::flatten]] void finish(const float* sums, int first, int end,
                                            const Epilogue& to) {
  for (int token = first; token < end; ++token) {
    const auto write = [&](auto run_at) {
      Floats values[V];
      const auto for_each = [&](auto body) {
        GANNET_UNROLL
        for (int v = 0; v < V; ++v) body(values[v], run_at(v));
      };
      for_each([&](Floats& x, Run run) {
        x = load<Floats>(sums + token * V * lanes + run.first) * to.scale;
      });
      if (const float* gate = to.gate.from(token, 0).data) {
        for_each([&](Floats& x, Run run) {
          x *= activate(to.activation, run.of(gate) * to.gate_scale);
        });
      }
      if (to.bias != nullptr) for_each([&](Floats& x, Run run) { x += run.of(to.bias); });
      if (const float* residual = to.residual.from(token, 0).data) {
        for_each([&](Floats& x, Run run) { x += run.of(residual); });
      }
      for_each([output = to.output[token]](Floats& x, Run run) { run.set(output, x); });
    };
    if (to.width == V * lanes) {
      write([](int v) { return Run{v * lanes, lanes}; });
    } else {
      write([&](int v) { return Run{v * lanes, std::clamp(to.width - v * lanes, 0, +lanes)}; });
    }
  }
}

template <typename Block>
using StripBlocks = Block[strip_panels];

template <typename Block>
constexpr unsigned slab_blocks = SlabOf<Block>::columns / Block::block_size;

template <typename Block>
[[gnu::noinline]] void gemv_one(const StripBlocks<Block>* blocks, unsigned count,
                                const PreparedInput& input, float* sums) {
  Floats totals[1][strip_panels] = {};
  const std::byte* const slabs = input.data;
  const size_t slab_stride = input.slab_stride;
  for (unsigned i = 0; i < count; ++i) {
    const auto* slab =
        reinterpret_cast<const SlabOf<Block>*>(slabs + i / slab_blocks<Block> * slab_stride);
    add_block<Block, Kernel::Gemv>(blocks[i], slab, i % slab_blocks<Block>, totals);
  }
  GANNET_UNROLL
  for (int p = 0; p < strip_panels; ++p) store(sums + p * lanes, totals[0][p]);
}

// Adds the products of `count` blocks with one slab each of gemv_tokens tokens to their sums.
template <typename Block>
[[gnu::noinline]] void gemv_slab(const StripBlocks<Block>* blocks, unsigned count,
                                 const SlabOf<Block>* tokens, float* sums) {
  constexpr int P = strip_panels;
  constexpr int T = gemv_tokens;
  if constexpr (slab_blocks<Block> == 1) {  // The block's own sums need all the registers.
    add_block<Block, Kernel::Gemv>(blocks[0], tokens, 0, *reinterpret_cast<Floats(*)[T][P]>(sums));
  } else {
    Floats totals[T][P];
    GANNET_FOR_TILE(t, p) totals[t][p] = load<Floats>(sums + t * strip_rows + p * lanes);
    for (unsigned i = 0; i < count; ++i)
      add_block<Block, Kernel::Gemv>(blocks[i], tokens, i, totals);
    GANNET_FOR_TILE(t, p) store(sums + t * strip_rows + p * lanes, totals[t][p]);
  }
}

// A slab's worth of weights meets every token while it is in the first-level cache, and the next
// weights are on their way from memory meanwhile.
template <typename Block>
void gemv(const std::byte* strip, int columns, const PreparedInput& input, float* sums,
          const Epilogue& epilogue) {
  const auto* blocks = reinterpret_cast<const StripBlocks<Block>*>(strip);
  const unsigned count = unsigned(columns) / Block::block_size;
  if (input.tokens == 1) {
    gemv_one<Block>(blocks, count, input, sums);
  } else {
    const int padded_tokens = (input.tokens + gemv_tokens - 1) / gemv_tokens * gemv_tokens;
    std::memset(sums, 0, sizeof(float) * padded_tokens * strip_rows);
    const std::byte* slab = input.data;
    for (unsigned first = 0; first < count;
         first += slab_blocks<Block>, slab += input.slab_stride) {
      for (int token = 0; token < input.tokens; token += gemv_tokens) {
        gemv_slab<Block>(blocks + first, std::min(+slab_blocks<Block>, count - first),
                         reinterpret_cast<const SlabOf<Block>*>(slab) + token,
                         sums + token * strip_rows);
      }
    }
  }
  if (epilogue.output) finish<strip_panels>(sums, 0, input.tokens, epilogue);
}

}  // namespace gannet::cpu::GANNET_ISA
