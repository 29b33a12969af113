// The constants here come from sweeps on an H100: see docs/gpu.md.
#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/geometry.h"
#include "kernels/gpu/weight_layout.h"

namespace gannet::gpu {
namespace {

constexpr int vector_bytes = 16;
constexpr int float_bytes = sizeof(float);
constexpr int table_bytes = 256 * sizeof(uint32_t);
constexpr int spare_shared_bytes = 64;  // For the kernels' small arrays, and padding.

// The limits of a workgroup of multi_gemv. Registers set them all.
constexpr int part_rows = 2;
constexpr int most_tile_rows = 192;
constexpr int most_tile_tokens = 8;
constexpr int most_threads = 512;
constexpr int most_threads_with_long_chunks = 384;

// Works out both gemv kernels' geometries for one shape. The sizes mirror those in the kernels.
class GemvPlanner {
 public:
  GemvPlanner(const Hardware& hardware, const ProductShape& shape)
      : hardware_(hardware),
        shape_(shape),
        layout_(shape.format, shape.columns),
        row_step_(layout_tile_rows * (shape.gated ? 2 : 1)),
        sum_lanes_(std::clamp(hardware.subgroup / layout_tile_rows, 1, 4)),
        slices_(shape.columns / (hardware.subgroup > 1 ? 16 : 32)),
        shared_bytes_(hardware.shared_bytes - spare_shared_bytes) {
    order_.chunk_units = choose_chunk_units();
    chunks_ = divide_up(layout_.units, order_.chunk_units);
    order_.lanes = shape.slots > 0 ? sum_lanes_ : choose_lanes();
  }

  // Nothing if shared memory cannot hold the sums of the fewest rows.
  std::optional<GemvGeometry> for_one_token() const {
    GemvGeometry g{.order = order_};
    g.threads = hardware_.tuning.gemv_threads.value_or(
        std::min(hardware_.max_threads, 32 * hardware_.width));
    const int step_bytes = row_step_ * chunks_ * float_bytes;
    if (layout_.has_nibble_codes() && !hardware_.picks_bytes)
      g.table_copies = hardware_.tuning.table_copies.value_or(divide_up(g.threads, 64));
    const int room = shared_bytes_ - g.table_copies * table_bytes;
    const bool has_registers = shape_.columns <= 32 * g.threads;
    g.prepares_input = has_registers && input_bytes() + step_bytes <= room &&
                       hardware_.tuning.prepares_input.value_or(1) != 0;
    g.shared_vectors = g.prepares_input ? chunks_ * chunk_vectors() : 0;
    const int most = (room - (g.prepares_input ? input_bytes() : 0)) / step_bytes;
    if (most <= 0) return {};

    const int steps = shape_.row_tiles(row_step_);
    const int cores = std::max(hardware_.cores / std::max(shape_.slots * shape_.tokens, 1), 1);
    const int turns = divide_up(steps, cores * std::min(most, 64));
    const int subgroup_rows = hardware_.tuning.subgroup_rows.value_or(hardware_.subgroup_rows);
    const int groups = subgroup_rows == 0 ? cores * hardware_.tuning.turns.value_or(turns)
                                          : divide_up(steps * row_step_,
                                                      subgroup_rows * g.threads / hardware_.width);
    g.tile_rows =
        row_step_ * std::min(most, divide_up(steps, std::min(groups, most_groups_an_axis / 2)));
    return g;
  }

  GemvGeometry for_several_tokens() const {
    GemvGeometry g{.order = order_, .tile_rows = multi_tile_rows(), .part_rows = part_rows};
    g.threads = round_up(threads_a_lane() * order_.lanes, hardware_.subgroup);
    const int room = shared_bytes_ / vector_bytes;
    const int round_vectors = order_.lanes * chunk_vectors();
    const int tree_vectors = g.tile_rows * (order_.lanes / sum_lanes_) / 4;
    // Each size of tile is another kernel to build, so there are only two.
    const bool are_few = shape_.tokens <= most_tile_tokens / 2;
    g.tile_tokens = are_few ? most_tile_tokens / 2 : most_tile_tokens;
    while (g.tile_tokens * std::max(round_vectors, tree_vectors) > room) g.tile_tokens /= 2;

    // With more tokens, or more workgroups a core, a launch to prepare the input costs less.
    const bool pays = are_few && shape_.row_tiles(g.tile_rows) <= 2 * hardware_.cores;
    g.prepares_input = g.tile_tokens * input_bytes() <= shared_bytes_ && slices_ <= g.threads &&
                       hardware_.tuning.prepares_input.value_or(int(pays)) != 0;
    g.pass_rounds = divide_up(chunks_, order_.lanes);
    if (!g.prepares_input) {
      // A thread holds its share of the next pass in registers, of which fewer threads have more.
      const int held = g.threads <= most_threads / 2 ? 2 * g.threads : g.threads;
      const int most = std::min(room / g.tile_tokens, held) / round_vectors;
      g.pass_rounds = hardware_.tuning.pass_rounds.value_or(std::clamp(most, 1, g.pass_rounds));
    }
    const int pass_vectors = std::min(g.pass_rounds * order_.lanes, chunks_) * chunk_vectors();
    g.shared_vectors = g.tile_tokens * std::max(pass_vectors, tree_vectors);
    return g;
  }

 private:
  int choose_chunk_units() const {
    // Looking up a long chunk takes many registers, which only a long row repays.
    const bool is_costly = layout_.has_nibble_codes() && shape_.columns <= 8192;
    int units = layout_.high_bytes >= 8 || is_costly ? 2 : 4;
    while (units > 1 && divide_up(layout_.units, units) < hardware_.row_lanes) units /= 2;
    return hardware_.tuning.chunk_units.value_or(units);
  }

  // As many as multi_gemv's workgroup can use, less any that would save it no round.
  int choose_lanes() const {
    const bool are_long = order_.chunk_units > 2;
    const int threads =
        std::min(hardware_.max_threads, are_long ? most_threads_with_long_chunks : most_threads);
    const int fitting = threads / threads_a_lane() / sum_lanes_ * sum_lanes_;
    const int rounds = divide_up(chunks_, std::clamp(fitting, sum_lanes_, are_long ? 16 : 32));
    return hardware_.tuning.gemv_lanes.value_or(round_up(divide_up(chunks_, rounds), sum_lanes_));
  }

  int threads_a_lane() const {
    return round_up(multi_tile_rows(), layout_tile_rows * part_rows) / part_rows;
  }

  // The cores share evenly all the rows that run at the same time, in as few turns as they can.
  int multi_tile_rows() const {
    const int most = std::min(most_tile_rows, hardware_.max_threads * part_rows / sum_lanes_);
    return shape_.with_those_beside().even_tile_rows(most, row_step_, hardware_.cores);
  }

  int chunk_vectors() const {
    const int summary_floats = info(shape_.format).quantized() ? 2 * layout_.unit_scales : 0;
    return (2 * order_.chunk_units + divide_up(order_.chunk_units * summary_floats, 4)) | 1;
  }

  // A token that is prepared in shared memory, with the sums of its squares.
  int input_bytes() const {
    return chunks_ * chunk_vectors() * vector_bytes +
           divide_up(slices_, hardware_.subgroup) * float_bytes;
  }

  const Hardware& hardware_;
  const ProductShape& shape_;
  const WeightLayout layout_;
  const int row_step_;  // The fewest rows of a workgroup: a gated product has both its weights'.
  const int sum_lanes_;
  const int slices_;  // Of a token: see source/quantize.inc.
  const int shared_bytes_;
  SumOrder order_;
  int chunks_ = 0;
};

}  // namespace

std::optional<GemvGeometry> gemv_geometry(const Hardware& hardware, const ProductShape& shape,
                                          bool is_exact) {
  // A second tile of tokens takes as long as the first, and longer than matrix units take for both.
  const int few = is_exact || !hardware.has_matrices() ? small_step_rows : most_tile_tokens;
  // Each entry of an expert product reads its matrix for itself. Past a small step, that suits only
  // as many tokens as seldom name the same one.
  const int most_tokens =
      shape.slots > 0 ? std::max(small_step_rows, shape.matrices / shape.slots) : few;
  if (shape.tokens > hardware.tuning.gemv_tokens.value_or(most_tokens)) return {};
  if (const auto streamed = streamed_gemv_geometry(hardware, shape)) return streamed;
  const GemvPlanner planner(hardware, shape);
  if (shape.slots > 0) return planner.for_one_token();
  const auto alone = shape.tokens == 1 ? planner.for_one_token() : std::nullopt;
  return alone ? alone : planner.for_several_tokens();
}

}  // namespace gannet::gpu
