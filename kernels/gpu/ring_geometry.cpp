// The kernels of kernels/cuda/source/, which stream through a ring of shared memory. The constants
// here come from sweeps on an H100: see docs/gpu.md.
#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/geometry.h"
#include "kernels/gpu/weight_layout.h"

namespace gannet::gpu {
namespace {

constexpr int block_columns = 32 * block_units;
constexpr int float_bytes = sizeof(float);
constexpr int half_bytes = 2;
constexpr int panel_columns = 64;
constexpr int warpgroup_rows = 64;
constexpr int warpgroup_threads = 128;

// A workgroup's shared memory, if a core is to hold so many.
int room_among(const Hardware& hardware, int groups) {
  constexpr int reserved_bytes = 1 << 10;  // By the driver, for each workgroup.
  const int share = (hardware.ring_bytes + reserved_bytes) / groups - reserved_bytes;
  return hardware.tuning.ring_kib ? *hardware.tuning.ring_kib << 10 : share;
}

// Of a span of eight rows.
int span_bytes(const WeightLayout& layout) {
  return 2 * layout_tile_rows *
         (block_units * (layout.low_bytes + layout.high_bytes) + layout.scale_bytes +
          layout.extra_bytes);
}

// A core has four schedulers, and a round lasts as long as the one with the most subgroups needs.
// The format has no say, so that products in different ones can share a launch.
int streamed_lanes(const Hardware& hardware, int spans) {
  const int most = hardware.ring_bytes >= 128 << 10 ? 11 : 8;
  const auto time = [&](int lanes) {
    return divide_up(spans, lanes) * (divide_up(lanes, 4) + 0.7);
  };
  int best = 1;
  for (int lanes = 2; lanes <= most; ++lanes) best = time(lanes) < time(best) ? lanes : best;
  return hardware.tuning.gemv_lanes.value_or(best);
}

// In cycles of a core.
double warpgroup_gemm_time(const GemmGeometry& g, const Hardware& hardware,
                           const ProductShape& all) {
  const int tiles = all.row_tiles(g.tile_rows) * divide_up(all.tokens, g.tile_tokens);
  const int groups = divide_up(tiles * g.splits, hardware.cores);  // That a core runs,
  const int together = std::min(groups, g.groups_a_core);          // and at a time.
  const int blocks = divide_up(divide_up(all.columns, block_columns), g.splits);
  const int warpgroups = together * g.tile_rows / warpgroup_rows;
  const double sums = double(g.tile_rows) * g.tile_tokens;
  const double block_time = warpgroups * (7.5 * g.tile_tokens + 350) + 1000;
  const double finish = g.splits == 1 ? 0 : 4000 + tiles * sums * g.splits * 0.4 / hardware.cores;
  return divide_up(groups, together) * (blocks * block_time + 3000 + sums * 0.2) + finish;
}

}  // namespace

std::optional<GemvGeometry> streamed_gemv_geometry(const Hardware& hardware,
                                                   const ProductShape& shape) {
  if (!hardware.has_bulk_copies || !info(shape.format).quantized() || shape.slots > 0) return {};
  constexpr int most_tile_tokens = 8;
  constexpr int handover_bytes = 68 * 16, table_bytes = 32 << 10;
  const Tuning& tuning = hardware.tuning;
  const WeightLayout layout(shape.format, shape.columns);
  const int spans = divide_up(shape.columns, 2 * block_columns);
  const int lanes = streamed_lanes(hardware, spans), rounds = divide_up(spans, lanes);
  GemvGeometry g{.order = {.lanes = lanes}, .prepares_input = true, .threads = 32 * (lanes + 1)};
  g.tile_tokens = shape.tokens == 1 ? 1 : shape.tokens <= 4 ? 4 : most_tile_tokens;

  // The next launch's workgroup waits beside this one's, unless the tokens take too many registers.
  g.groups_a_core = tuning.groups_a_core.value_or(g.tile_tokens < most_tile_tokens ? 2 : 1);
  const int room = room_among(hardware, g.groups_a_core) - 2 * streaming_margin_bytes;
  const int token_bytes = g.tile_tokens * float_bytes;
  const int slot_bytes =
      round_up(lanes * span_bytes(layout), 128) + lanes * layout_tile_rows * token_bytes + 16;
  const int other_bytes =
      lanes * handover_bytes + spans * token_bytes + (layout.has_nibble_codes() ? table_bytes : 0);

  // The rows' sums take a share of the room, and never that of the last two slots.
  const int sums_bytes = std::min(room / (g.groups_a_core == 1 ? 3 : 12),
                                  hardware.ring_bytes - other_bytes - 2 * slot_bytes - 256);
  const int row_step = layout_tile_rows * (shape.gated ? 2 : 1);
  g.tile_rows = shape.with_those_beside().even_tile_rows(
      std::max(sums_bytes / token_bytes / row_step, 1) * row_step, row_step, hardware.cores);
  const int fixed_bytes = other_bytes + g.tile_rows * token_bytes;
  const int turns = rounds * g.tile_rows / layout_tile_rows;
  g.ring_slots = std::clamp(std::min((room - fixed_bytes) / slot_bytes, turns), 2, 32);
  return g;
}

std::optional<GemmGeometry> warpgroup_gemm_geometry(const Hardware& hardware,
                                                    const ProductShape& shape) {
  // The padding of a shorter row would outgrow the room for its prepared input.
  if (!hardware.has_warpgroups || !info(shape.format).quantized() ||
      shape.columns < block_columns) {
    return {};
  }
  const Tuning& tuning = hardware.tuning;
  const auto geometry = [&](int rows, int tokens, int splits) {
    GemmGeometry g{.inner = GemmGeometry::Inner::Warpgroups,
                   .tile_rows = tuning.gemm_rows.value_or(rows),
                   .tile_tokens = tuning.gemm_tokens.value_or(tokens),
                   .splits = tuning.gemm_splits.value_or(splits)};
    g.tile_depth =
        std::max(tuning.gemm_depth.value_or(g.tile_tokens <= 64 ? 256 : 128), panel_columns);
    g.threads = g.tile_rows / warpgroup_rows * warpgroup_threads;
    g.groups_a_core =
        tuning.groups_a_core.value_or(g.tile_tokens <= 64 && g.threads <= 256 ? 2 : 1);
    const int room = room_among(hardware, g.groups_a_core) - 8 * g.tile_tokens - 256;
    g.ring_slots = std::clamp(room / (g.tile_tokens * g.tile_depth * half_bytes), 3, 8);
    return g;
  };
  if (shape.slots > 0) {
    // Most experts' tokens then fit one tile.
    const int wanted = divide_up(3 * shape.tokens * shape.slots, 2 * shape.matrices);
    if (wanted > 64) return geometry(192, wanted > 96 ? 128 : 96, 1);
    return geometry(128, int(std::bit_ceil(unsigned(std::max(wanted, 16)))), 1);
  }

  constexpr std::pair<int, int> tiles[] = {{128, 16},  {192, 16},  {128, 32},  {192, 32},
                                           {128, 64},  {192, 64},  {128, 96},  {192, 96},
                                           {128, 128}, {192, 128}, {128, 192}, {128, 256}};
  const ProductShape all = shape.with_those_beside();
  GemmGeometry best;
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [rows, tokens] : tiles) {
    for (int splits = 1; splits <= std::min(8, shape.columns / block_columns); ++splits) {
      const GemmGeometry g = geometry(rows, tokens, splits);
      const double time = warpgroup_gemm_time(g, hardware, all);
      if (time >= least) continue;
      least = time;
      best = g;
    }
  }
  return best;
}

std::optional<FlashGeometry> warpgroup_flash_geometry(const Hardware& hardware,
                                                      const Attention& attention, bool has_splits) {
  const int head = attention.head_size;
  if (!hardware.has_warpgroups || attention.latent_size > 0 ||
      attention.cache.key_format != Format::F16 || attention.cache.value_format != Format::F16 ||
      (head != 64 && head != 128 && head != 256)) {
    return {};
  }
  const Tuning& tuning = hardware.tuning;
  const int tiles = attention.query.rows * attention.heads() / (2 * warpgroup_rows);
  const bool is_narrow = has_splits || 2 * tiles <= hardware.cores;
  const int warpgroups = std::max(tuning.flash_subgroups.value_or(is_narrow ? 4 : 8) / 4, 1);
  FlashGeometry g{.threads = warpgroups * warpgroup_threads,
                  .tile_rows = warpgroups * warpgroup_rows,
                  .part_pieces = head / 8};
  g.tile_positions =
      tuning.flash_positions.value_or((head > 128 ? 64 : 128) / (has_splits ? 2 : 1));
  const int room = room_among(hardware, has_splits && head <= 128 ? 2 : 1) -
                   g.tile_rows * (head + 8) * half_bytes;
  const int tile_bytes = 2 * g.tile_positions * head * half_bytes;
  g.ring_slots = std::clamp(room / tile_bytes, 2, 4);
  return g;
}

}  // namespace gannet::gpu
