// Attention and the delta rule. The constants here come from sweeps on an H100.
#include <algorithm>
#include <bit>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/geometry.h"

namespace gannet::gpu {
namespace {

bool is_small(const StepLimits& limits) { return limits.segment_rows <= small_step_rows; }

// The rows of a small segment that a kernel is built for. Each size is another kernel to build.
int built_rows(const StepLimits& limits) {
  if (limits.segment_rows == 1) return 1;
  return std::max(4, int(std::bit_ceil(unsigned(limits.segment_rows))));
}

// How many rows, each with a cache of its own, may count on each other to fill the GPU.
int rows_side_by_side(const StepLimits& limits) {
  return limits.is_exact && limits.segments <= small_step_rows ? 1 : limits.segments;
}

// The most positions that a row sees.
int reach_of(const Attention& attention, const StepLimits& limits) {
  const int positions = limits.pages * KvCache::page_positions;
  return attention.window == 0 ? positions : std::min(attention.window, positions);
}

// The tile shrinks until it fits, which may leave it shorter than a matrix.
FlashGeometry sliced_flash(const Hardware& hardware, const Attention& attention, int slices,
                           bool has_splits) {
  const MatrixShape& matrix = hardware.matrix;
  const int pitch = round_up(attention.head_size / 8, 2) + 1;
  FlashGeometry g{.head_slices = slices};
  // The sums of more would not fit a subgroup's registers. lavapipe compiles them slowly.
  const int value_pieces = attention.value_size() / 8;
  const int most_pieces = slices * (hardware.is_software && value_pieces > 32 ? 8 : 32);
  const int parts = divide_up(value_pieces, hardware.tuning.part_pieces.value_or(most_pieces));
  g.part_pieces = round_up(divide_up(value_pieces, parts), 2 * slices);
  const int value_pitch = attention.latent_size > 0 ? 0 : g.part_pieces + 1;
  if (hardware.has_matrices()) {
    // lavapipe takes a subgroup's barrier for its workgroup's, and subgroups with different queries
    // pass different ones.
    const int most =
        std::min(slices == 1 || has_splits ? 4 : 8, hardware.max_threads / hardware.subgroup);
    const int teams =
        hardware.tuning.flash_subgroups.value_or(hardware.is_software ? slices : most) / slices;
    g.threads = teams * slices * hardware.subgroup;
    g.part_rows = matrix.m;
    g.tile_rows = teams * g.part_rows;
  } else {
    g.threads = std::min(hardware.max_threads,
                         hardware.tuning.flash_subgroups.value_or(8) * hardware.width);
    g.lanes = std::min(8, hardware.subgroup);
    g.part_rows =
        hardware.tuning.flash_part_rows.value_or(attention.head_size / g.lanes <= 16 ? 2 : 1);
    g.tile_rows = g.threads / g.lanes * g.part_rows;
  }
  // A sliced head's sums and queries leave registers for only one matrix of scores.
  const int positions = hardware.is_software || slices > 1 ? std::max({8, matrix.k, matrix.n}) : 32;
  for (g.tile_positions = hardware.tuning.flash_positions.value_or(positions);;
       g.tile_positions /= 2) {
    g.shared_vectors = g.tile_positions * (pitch + value_pitch);
    if (hardware.has_matrices()) {
      g.shared_vectors += slices * g.tile_rows * (std::max(g.tile_positions / 8, matrix.n / 4) | 1);
    }
    if (g.shared_vectors * 16 <= hardware.shared_bytes || g.tile_positions == 1) return g;
  }
}

}  // namespace

int flash_splits(const Hardware& hardware, const Attention& attention, const StepLimits& limits) {
  if (!is_small(limits)) return 1;
  // Over a long cache, the rows of a small step need matrix units to keep up with the memory. Over
  // a short one, that way's three launches would cost more.
  const int reach = reach_of(attention, limits);
  if (!hardware.has_matrices() || reach <= hardware.tuning.attend_reach.value_or(8192)) return 0;
  // One token's queries get two workgroups a core, unless merging so many would take too long.
  constexpr int most_splits = 66;
  const int groups = std::max(attention.kv_heads(), attention.heads() / hardware.matrix.m);
  return hardware.tuning.flash_splits.value_or(
      std::clamp(2 * hardware.cores / groups, 2, most_splits));
}

AttendGeometry attend_geometry(const Hardware& hardware, const Attention& attention,
                               const StepLimits& limits) {
  const int pieces = attention.head_size / 8;
  const int group = attention.heads() / attention.kv_heads();
  const int reach = reach_of(attention, limits);
  AttendGeometry g;
  g.lanes = hardware.tuning.attend_lanes.value_or(
      std::min(hardware.subgroup, int(std::bit_ceil(unsigned(pieces)))));
  const int own_pieces = divide_up(pieces, g.lanes);
  const int pieces_ahead = attention.latent_size > 0 ? 9 : 4;  // It fetches no values.
  // With half as many positions in registers, a core holds two workgroups, which hide each other's
  // waits. It takes several rows to have so many.
  const int rows = rows_side_by_side(limits), groups_a_core = rows > 1 && pieces <= 16 ? 2 : 1;
  g.tile_positions = hardware.tuning.attend_positions.value_or(
      std::clamp(pieces_ahead / own_pieces, 1, 4 / groups_a_core));

  // A short cache is all latency: each head gets workgroups of its own. A
  // long one is all bytes: they are read once for as many heads as the registers hold.
  // So are those of several rows side by side, which fill the GPU with fewer splits.
  const bool is_short = reach <= 512 && rows == 1;
  g.tile_heads = is_short ? 1 : std::min(group, std::max(1, 8 / own_pieces));
  while (group % g.tile_heads != 0) --g.tile_heads;
  g.tile_heads = hardware.tuning.attend_heads.value_or(g.tile_heads);

  const auto shared_bytes = [&](int subgroups, int new_tokens = 1) {
    return ((subgroups + 1) * g.tile_heads + 2 * new_tokens) * (attention.head_size + 4) *
           int(sizeof(float));
  };
  const int groups = rows * attention.heads() / g.tile_heads, room = groups_a_core * hardware.cores;
  // A workgroup that fits beside a streaming product can start before that ends.
  const int short_widths = hardware.has_bulk_copies ? 8 : 16;
  const int widths = is_short ? short_widths : rows > 1 && groups > room ? 4 : 8;
  int subgroups = std::min(widths * hardware.width, hardware.max_threads) / hardware.subgroup;
  subgroups = hardware.tuning.attend_subgroups.value_or(subgroups);
  while (shared_bytes(subgroups) > hardware.shared_bytes) {
    if (subgroups > 1) {
      subgroups /= 2;
    } else {
      g.tile_heads = 1;
    }
  }
  g.threads = subgroups * hardware.subgroup;

  const int step = g.threads / g.lanes * g.tile_positions;
  g.splits = std::clamp(room / groups, 1, divide_up(reach, step));
  // A second launch would cost more.
  if (is_short && !hardware.workgroups_share_writes) g.splits = 1;
  g.splits = hardware.tuning.attend_splits.value_or(g.splits);

  // What follows changes no bits, and so may depend on the rows.
  // More than four tokens would have more workgroups than run at once, so heads go in pairs.
  const int paired_bytes = (2 * subgroups + 4) * (attention.head_size + 4) * int(sizeof(float));
  if (is_short && attention.query.rows > 4 && group % 2 == 0 && own_pieces == 1 &&
      paired_bytes <= hardware.shared_bytes / 2) {
    g.tile_heads = 2;
  }
  const int new_tokens = built_rows(limits);
  const KvCache& cache = attention.cache;
  if (attention.key && cache.key_format == Format::F16 && cache.value_format == Format::F16 &&
      new_tokens <= hardware.tuning.new_tokens.value_or(8) &&
      shared_bytes(subgroups, new_tokens) <= hardware.shared_bytes) {
    g.new_tokens = new_tokens;
  }
  return g;
}

FlashGeometry flash_geometry(const Hardware& hardware, const Attention& attention,
                             bool has_splits) {
  if (const auto g = warpgroup_flash_geometry(hardware, attention, has_splits)) return *g;
  const MatrixShape& matrix = hardware.matrix;
  // With few queries, more subgroups must share each.
  const int fewest = has_splits && attention.head_size > 128 ? 2 : 1;
  const int slices = hardware.tuning.head_slices.value_or(attention.head_size > 256 ? 4 : fewest);
  if (hardware.has_matrices() && attention.head_size % (slices * std::max(matrix.k, 16)) == 0 &&
      attention.value_size() % (slices * std::max(matrix.n, 16)) == 0 &&
      slices * hardware.subgroup <= hardware.max_threads) {
    const FlashGeometry g = sliced_flash(hardware, attention, slices, has_splits);
    if (g.tile_positions >= std::max(matrix.k, matrix.n)) return g;
  }
  return sliced_flash(hardware, attention, 1, has_splits);
}

DeltaGeometry delta_geometry(const Hardware& hardware, const GatedDelta& delta,
                             const StepLimits& limits) {
  const int head = delta.head_size;
  const auto fitting_tokens = [&](int tile_rows) {
    const int token_bytes = (2 * head + 2 * tile_rows + 5) * int(sizeof(float));
    return int(std::bit_floor(unsigned(hardware.shared_bytes / token_bytes)));
  };
  DeltaGeometry g;
  if (is_small(limits)) {
    const int lanes = std::min({hardware.max_threads / head, hardware.subgroup, 2});
    // Half of so large a head leaves a core registers for a streaming product as well.
    const bool is_shared = hardware.has_clusters && head == 128;
    g.lanes = hardware.tuning.delta_lanes.value_or(std::max(lanes, hardware.subgroup / head));
    g.tile_rows = is_shared ? hardware.tuning.delta_rows.value_or(head / 2) : head;
    g.part_rows = 1;
    g.tile_tokens = std::min(built_rows(limits), fitting_tokens(head));
    g.tiles = built_rows(limits) / g.tile_tokens;
  } else {
    g.lanes = hardware.tuning.delta_lanes.value_or(std::min(8, hardware.subgroup));
    g.tile_rows = hardware.tuning.delta_rows.value_or(32);
    g.part_rows = hardware.tuning.delta_part_rows.value_or(hardware.subgroup > 1 ? 2 : 1);
    g.tile_tokens =
        std::min(g.teams(), hardware.tuning.delta_tokens.value_or(fitting_tokens(g.tile_rows)));
  }
  constexpr int least_entries = 4;
  const int input_floats = g.tile_tokens * (2 * head + g.tile_rows);
  g.shared_vectors = std::max(input_floats, least_entries * delta.log_entry_floats()) / 4;
  return g;
}

}  // namespace gannet::gpu
