// Attention and the delta rule. The constants here come from sweeps on an H100.
#include <algorithm>
#include <bit>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/geometry.h"

namespace gannet::gpu {
namespace {

// The tile shrinks until it fits, which may leave it shorter than a matrix.
FlashGeometry split_flash(const Hardware& hardware, const Attention& attention, int splits) {
  const MatrixShape& matrix = hardware.matrix;
  const int pitch = round_up(attention.head_size / 8, 2) + 1;
  FlashGeometry g{.splits = splits};
  // The sums of more would not fit a subgroup's registers. lavapipe compiles them slowly.
  const int value_pieces = attention.value_size() / 8;
  const int most_pieces = splits * (hardware.is_software && value_pieces > 32 ? 8 : 32);
  const int parts = divide_up(value_pieces, tuned(hardware, "part_pieces", most_pieces));
  g.part_pieces = round_up(divide_up(value_pieces, parts), 2 * splits);
  const int value_pitch = attention.latent_size > 0 ? 0 : g.part_pieces + 1;
  if (hardware.has_matrices()) {
    // lavapipe takes a subgroup's barrier for its workgroup's, and subgroups with different queries
    // pass different ones.
    const int most = std::min(splits == 1 ? 4 : 8, hardware.max_threads / hardware.subgroup);
    const int teams = tuned(hardware, "subgroups", hardware.is_software ? splits : most) / splits;
    g.threads = teams * splits * hardware.subgroup;
    g.part_rows = matrix.m;
    g.tile_rows = teams * g.part_rows;
  } else {
    g.threads = std::min(hardware.max_threads, tuned(hardware, "subgroups", 8) * hardware.width);
    g.lanes = std::min(8, hardware.subgroup);
    g.part_rows = tuned(hardware, "part_rows", attention.head_size / g.lanes <= 16 ? 2 : 1);
    g.tile_rows = g.threads / g.lanes * g.part_rows;
  }
  // A split head's sums and queries leave registers for only one matrix of scores.
  const int positions = hardware.is_software || splits > 1 ? std::max({8, matrix.k, matrix.n}) : 32;
  for (g.tile_positions = tuned(hardware, "tile_positions", positions);; g.tile_positions /= 2) {
    g.shared_vectors = g.tile_positions * (pitch + value_pitch);
    if (hardware.has_matrices()) {
      g.shared_vectors += splits * g.tile_rows * (std::max(g.tile_positions / 8, matrix.n / 4) | 1);
    }
    if (g.shared_vectors * 16 <= hardware.shared_bytes || g.tile_positions == 1) return g;
  }
}

}  // namespace

bool suits_flash(const Hardware& hardware, const Attention& attention) {
  return attention.query.rows > tuned(hardware, "attend_tokens", 16);
}

AttendGeometry attend_geometry(const Hardware& hardware, const Attention& attention) {
  const int pieces = attention.head_size / 8;
  const int group = attention.heads() / attention.kv_heads();
  const int tokens = attention.query.rows;
  const int reach = KvCache::page_positions;
  AttendGeometry g;
  g.lanes =
      tuned(hardware, "lanes", std::min(hardware.subgroup, int(std::bit_ceil(unsigned(pieces)))));
  const int own_pieces = divide_up(pieces, g.lanes);
  const int pieces_ahead = attention.latent_size > 0 ? 9 : 4;  // It fetches no values.
  g.tile_positions = tuned(hardware, "tile_positions", std::clamp(pieces_ahead / own_pieces, 1, 4));

  // A short cache is all latency: each head gets workgroups of its own. A
  // long one is all bytes: they are read once for as many heads as the registers hold.
  const bool is_short = reach <= 512 && tokens == 1;
  g.tile_heads = is_short ? 1 : std::min(group, std::max(1, 8 / own_pieces));
  while (group % g.tile_heads != 0) --g.tile_heads;
  g.tile_heads = tuned(hardware, "tile_heads", g.tile_heads);

  const auto shared_bytes = [&](int subgroups) {
    return ((subgroups + 1) * g.tile_heads + 2) * (attention.head_size + 4) * int(sizeof(float));
  };
  int subgroups =
      std::min((is_short ? 16 : 8) * hardware.width, hardware.max_threads) / hardware.subgroup;
  subgroups = tuned(hardware, "subgroups", subgroups);
  while (shared_bytes(subgroups) > hardware.shared_bytes) {
    if (subgroups > 1) {
      subgroups /= 2;
    } else {
      g.tile_heads = 1;
    }
  }
  g.threads = subgroups * hardware.subgroup;

  const int step = g.threads / g.lanes * g.tile_positions;
  const int groups = attention.heads() / g.tile_heads * tokens;
  g.splits = std::clamp(hardware.cores / groups, 1, divide_up(reach, step));
  if (is_short && !hardware.workgroups_share_writes)
    g.splits = 1;  // A second launch would cost more.
  g.splits = tuned(hardware, "splits", g.splits);
  return g;
}

FlashGeometry flash_geometry(const Hardware& hardware, const Attention& attention) {
  const MatrixShape& matrix = hardware.matrix;
  const int splits = tuned(hardware, "splits", attention.head_size > 256 ? 4 : 1);
  if (hardware.has_matrices() && attention.head_size % (splits * std::max(matrix.k, 16)) == 0 &&
      attention.value_size() % (splits * std::max(matrix.n, 16)) == 0 &&
      splits * hardware.subgroup <= hardware.max_threads) {
    const FlashGeometry g = split_flash(hardware, attention, splits);
    if (g.tile_positions >= std::max(matrix.k, matrix.n)) return g;
  }
  return split_flash(hardware, attention, 1);
}

DeltaGeometry delta_geometry(const Hardware& hardware, const GatedDelta& delta) {
  const int head = delta.head_size;
  if (delta.qkv.rows == 1) {
    const int lanes = std::min({hardware.max_threads / head, hardware.subgroup, 2});
    return {.lanes = tuned(hardware, "lanes", std::max(lanes, hardware.subgroup / head)),
            .tile_rows = head,
            .part_rows = tuned(hardware, "part_rows", 1),
            .tile_tokens = 1};
  }
  DeltaGeometry g{.lanes = tuned(hardware, "lanes", std::min(8, hardware.subgroup)),
                  .tile_rows = tuned(hardware, "tile_rows", 32),
                  .part_rows = tuned(hardware, "part_rows", hardware.subgroup > 1 ? 2 : 1)};
  const int token_bytes = (2 * head + 2 * g.tile_rows + 5) * int(sizeof(float));
  const auto fitting = int(std::bit_floor(unsigned(hardware.shared_bytes / token_bytes)));
  g.tile_tokens = std::min(g.teams(), tuned(hardware, "tile_tokens", fitting));
  return g;
}

}  // namespace gannet::gpu
