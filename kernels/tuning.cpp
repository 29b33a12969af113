#include "kernels/tuning.h"

#include <algorithm>
#include <sstream>

#include "kernels/base/error.h"
#include "kernels/base/strings.h"

namespace gannet {

std::span<const TuningField> tuning_fields() {
  using enum TuningField::Serves;
  static const TuningField fields[] = {
      {"cores", &Tuning::cores, {4, 8, 16, 32, 64, 128}, Both},
      {"ring_kib", &Tuning::ring_kib},
      {"groups_a_core", &Tuning::groups_a_core},
      {"gemv_tokens", &Tuning::gemv_tokens},
      {"gemv_threads", &Tuning::gemv_threads, {128, 256, 512, 1024}, Generation},
      {"subgroup_rows", &Tuning::subgroup_rows, {0, 2, 4, 16}, Generation},
      {"turns", &Tuning::turns},
      {"chunk_units", &Tuning::chunk_units, {1, 2, 4}, Generation},
      {"gemv_lanes", &Tuning::gemv_lanes},
      {"prepares_input", &Tuning::prepares_input, {0}, Generation},
      {"table_copies", &Tuning::table_copies, {0, 1}, Generation},
      {"pass_rounds", &Tuning::pass_rounds},
      {"gemm_rows", &Tuning::gemm_rows},
      {"gemm_tokens", &Tuning::gemm_tokens},
      {"gemm_depth", &Tuning::gemm_depth, {32}, Prompts},
      {"gemm_part_rows", &Tuning::gemm_part_rows},
      {"gemm_part_tokens", &Tuning::gemm_part_tokens},
      {"gemm_splits", &Tuning::gemm_splits},
      {"most_tile_sums", &Tuning::most_tile_sums, {64 * 16, 64 * 64, 128 * 64}, Prompts},
      {"attend_reach", &Tuning::attend_reach},
      {"attend_lanes", &Tuning::attend_lanes},
      {"attend_positions", &Tuning::attend_positions, {1, 2, 4}, Generation},
      {"attend_heads", &Tuning::attend_heads},
      {"attend_subgroups", &Tuning::attend_subgroups, {2, 4, 8, 16}, Generation},
      {"attend_splits", &Tuning::attend_splits},
      {"new_tokens", &Tuning::new_tokens},
      {"flash_subgroups", &Tuning::flash_subgroups, {2, 4, 8}, Prompts},
      {"flash_part_rows", &Tuning::flash_part_rows},
      {"flash_positions", &Tuning::flash_positions},
      {"flash_splits", &Tuning::flash_splits},
      {"part_pieces", &Tuning::part_pieces},
      {"head_slices", &Tuning::head_slices},
      {"delta_lanes", &Tuning::delta_lanes},
      {"delta_rows", &Tuning::delta_rows},
      {"delta_part_rows", &Tuning::delta_part_rows},
      {"delta_tokens", &Tuning::delta_tokens},
  };
  return fields;
}

std::string to_text(const Tuning& tuning) {
  std::string text;
  for (const TuningField& field : tuning_fields()) {
    if (const Tuning::Choice& choice = tuning.*field.member) {
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", field.name, *choice);
    }
  }
  return text;
}

Tuning parse_tuning(const std::string& text) {
  Tuning tuning;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::string name = word.substr(0, word.find('='));
    const auto field = std::ranges::find(tuning_fields(), name, &TuningField::name);
    const Tuning::Choice choice = parse_number<int>(word.substr(word.find('=') + 1));
    if (field == tuning_fields().end() || !choice) fail("'{}' is no choice of geometry", word);
    tuning.*field->member = choice;
  }
  return tuning;
}

}  // namespace gannet
