// Choices of launch geometry that replace a device's own. The kernels say what the parts mean.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gannet {

// No choice depends on the rows of a step, so each keeps small steps exact.
struct Tuning {
  using Choice = std::optional<int>;

  Choice cores;  // Many drivers do not say how many there are.
  // Kernels that stream through shared memory: how much a workgroup takes, and how many workgroups
  // a core must have registers for.
  Choice ring_kib, groups_a_core;
  // Products of a few tokens.
  Choice gemv_tokens, gemv_threads, subgroup_rows, turns, chunk_units, gemv_lanes, prepares_input,
      pass_rounds, table_copies;
  // Products of many.
  Choice gemm_rows, gemm_tokens, gemm_depth, gemm_part_rows, gemm_part_tokens, gemm_splits;
  Choice most_tile_sums;  // Of a workgroup: its rows times its tokens.
  // Attention of a few tokens.
  Choice attend_reach, attend_lanes, attend_positions, attend_heads, attend_subgroups,
      attend_splits, new_tokens;
  // Attention of many.
  Choice flash_subgroups, flash_part_rows, flash_positions, flash_splits, part_pieces, head_slices;
  // The delta rule.
  Choice delta_lanes, delta_rows, delta_part_rows, delta_tokens;

  bool operator==(const Tuning&) const = default;
};

struct TuningField {
  enum class Serves { Generation, Prompts, Both };

  std::string_view name;
  Tuning::Choice Tuning::*member;
  // What `gannet tune` tries. A field with none is too narrow a choice to suit every shape.
  std::vector<int> candidates;
  Serves serves = Serves::Both;
};

std::span<const TuningField> tuning_fields();

// The choices that are made, as in "cores=16 chunk_units=2".
std::string to_text(const Tuning& tuning);
Tuning parse_tuning(const std::string& text);  // Throws for an unknown name.

}  // namespace gannet
