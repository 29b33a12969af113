// The constants here come from sweeps on an H100: see docs/gpu.md.
#include <algorithm>
#include <climits>
#include <limits>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/gpu/geometry.h"

namespace gannet::gpu {
namespace {

using Inner = GemmGeometry::Inner;
constexpr int vector_bytes = 16;

Inner gemm_inner(const Hardware& hardware, Format format) {
  if (hardware.has_matrices()) return Inner::Matrices;
  return hardware.integer_dot && info(format).quantized() ? Inner::Bytes : Inner::Halves;
}

// Fills in the members that follow from the others.
GemmGeometry completed(GemmGeometry g, const Hardware& hardware) {
  const int parts = g.tile_rows / g.part_rows * (g.tile_tokens / g.part_tokens);
  const int pitch = g.tile_depth / 32 * (g.inner == Inner::Bytes ? 3 : 4) | 1;
  g.threads = parts;
  g.shared_vectors = (g.tile_rows + g.tile_tokens) * pitch;
  if (g.inner == Inner::Matrices) {
    g.threads *= hardware.subgroup;
    g.shared_vectors =
        std::max(g.shared_vectors, parts * hardware.matrix.m * (g.part_rows / 4 + 2));
  }
  return g;
}

bool fits(const GemmGeometry& g, const Hardware& hardware, int columns) {
  return g.threads <= hardware.max_threads && g.threads % hardware.subgroup == 0 &&
         g.shared_vectors * vector_bytes <= hardware.shared_bytes && columns % g.tile_depth == 0 &&
         g.tile_rows % g.part_rows == 0 && g.tile_tokens % g.part_tokens == 0;
}

struct GemmTile {
  int rows;
  int tokens;
  int part_rows;
  int part_tokens;
  double rate;  // Multiply-adds a nanosecond, on one busy core.
};

constexpr GemmTile matrix_tiles[] = {
    {128, 128, 64, 64, 1200}, {64, 128, 32, 64, 950}, {128, 64, 32, 64, 850},
    {64, 64, 32, 32, 600},    {64, 32, 16, 32, 400},  {64, 16, 16, 16, 220},
};
constexpr GemmTile thread_tiles[] = {
    {128, 128, 8, 8, 150},
    {128, 64, 8, 4, 130},
    {64, 64, 8, 4, 110},
    {64, 16, 8, 2, 60},
};

// With few tokens a workgroup mostly waits for memory, so what counts is that each core has as many
// as it can hold.
struct NarrowTile {
  GemmTile tile;
  int groups_a_core;
};
constexpr NarrowTile narrow_tiles[] = {
    {{128, 16, 32, 16}, 3}, {{128, 32, 32, 32}, 3}, {{128, 64, 64, 32}, 2}};

GemmGeometry tuned_geometry(const Hardware& hardware, Inner inner, const GemmTile& tile, int depth,
                            int splits) {
  return completed({.inner = inner,
                    .tile_rows = hardware.tuning.gemm_rows.value_or(tile.rows),
                    .tile_tokens = hardware.tuning.gemm_tokens.value_or(tile.tokens),
                    .tile_depth = hardware.tuning.gemm_depth.value_or(depth),
                    .part_rows = hardware.tuning.gemm_part_rows.value_or(tile.part_rows),
                    .part_tokens = hardware.tuning.gemm_part_tokens.value_or(tile.part_tokens),
                    .splits = hardware.tuning.gemm_splits.value_or(splits)},
                   hardware);
}

std::optional<GemmGeometry> narrow_geometry(const Hardware& hardware, const ProductShape& shape) {
  constexpr int depth = 64, least_passes = 4, most_splits = 16;
  const ProductShape all = shape.with_those_beside();
  for (const auto& [tile, groups_a_core] : narrow_tiles) {
    if (shape.tokens > tile.tokens) continue;
    const int splits = std::min({groups_a_core * hardware.cores / all.row_tiles(tile.rows),
                                 shape.columns / depth / least_passes, most_splits});
    const GemmGeometry g =
        tuned_geometry(hardware, Inner::Matrices, tile, depth, std::max(splits, 1));
    if (fits(g, hardware, shape.columns)) return g;
  }
  return {};
}

double nanoseconds(const GemmGeometry& g, double rate, const Hardware& hardware,
                   const ProductShape& shape) {
  int token_tiles = divide_up(shape.tokens, g.tile_tokens);
  if (shape.slots > 0) {
    // Experts' shares are uneven, so on average half of each one's last tile is empty.
    const int entries = shape.tokens * shape.slots, used = std::min(shape.matrices, entries);
    token_tiles = std::clamp(entries / g.tile_tokens + used / 2, used, used * token_tiles);
  }
  const int tiles = shape.row_tiles(g.tile_rows) * token_tiles;
  const double sums = double(g.tile_rows) * g.tile_tokens;
  const int turns = divide_up(tiles * g.splits, hardware.cores);
  const double busy = turns == 1 ? 0.75 : 1;  // A second workgroup hides the first one's waits.
  const double finish = g.splits == 1 ? 0 : 3000 + tiles * sums * g.splits * 0.27 / hardware.cores;
  return turns * sums * shape.columns / g.splits / (rate * busy) + finish;
}

}  // namespace

int ProductShape::row_tiles(int tile_rows) const {
  int tiles = 0;
  for (const int count : rows) tiles += divide_up(count, gated ? tile_rows / 2 : tile_rows);
  return tiles;
}

int ProductShape::even_tile_rows(int most, int row_step, int cores) const {
  const int groups = round_up(row_tiles(most), cores);
  while (most > row_step && row_tiles(most - row_step) <= groups) most -= row_step;
  return most;
}

ProductShape ProductShape::with_those_beside() const {
  ProductShape all = *this;
  std::ranges::copy(rows_beside, std::back_inserter(all.rows));
  return all;
}

GemmGeometry gemm_geometry(const Hardware& hardware, const ProductShape& shape) {
  if (const auto by_warpgroups = warpgroup_gemm_geometry(hardware, shape)) return *by_warpgroups;
  const Inner inner = gemm_inner(hardware, shape.format);
  if (inner == Inner::Matrices && shape.slots == 0 && !hardware.is_software) {
    if (const auto narrow = narrow_geometry(hardware, shape)) return *narrow;
  }
  const GemmTile small = inner == Inner::Matrices
                             ? GemmTile{32, 2 * hardware.matrix.m, 16, hardware.matrix.m, 1}
                             : GemmTile{std::max(32, hardware.subgroup), 16, 8, 2, 1};
  std::span<const GemmTile> tiles = thread_tiles;
  if (inner == Inner::Matrices) tiles = matrix_tiles;
  if (hardware.is_software) tiles = {&small, 1};
  GemmGeometry best;
  double least = std::numeric_limits<double>::infinity();
  for (const GemmTile& tile : tiles) {
    if (tile.rows * tile.tokens > hardware.tuning.most_tile_sums.value_or(INT_MAX)) continue;
    for (const int depth : {hardware.is_software ? 32 : 64, 32}) {
      for (const int splits : {1, 2, 3, 4, 6, 8, 12, 16}) {
        const GemmGeometry g = tuned_geometry(hardware, inner, tile, depth, splits);
        if (!fits(g, hardware, shape.columns) || g.splits * g.tile_depth > shape.columns) continue;
        if (shape.slots > 0 && g.splits > 1) continue;
        const double time = nanoseconds(g, tile.rate, hardware, shape);
        if (time >= least) continue;
        least = time;
        best = g;
      }
    }
  }
  if (best.threads == 0) fail("no gemm tile fits this GPU");
  return best;
}

}  // namespace gannet::gpu
