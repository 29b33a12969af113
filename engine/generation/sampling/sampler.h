#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/execution/logits.h"
#include "engine/generation/sampling/candidates.h"
#include "engine/generation/sampling/settings.h"
#include "engine/generation/sampling/whole_draw.h"

namespace gannet {

// Chooses each next token. Biases and penalties edit a few logits in place; the first cut-off then
// reads them all once, and the later filters see only what it kept.
class Sampler {
 public:
  using PieceOf = std::function<std::string(Token)>;  // Used only to find DRY's breakers.

  Sampler(SamplerSettings settings, int vocabulary_size, const PieceOf& piece_of = {});

  const SamplerSettings& settings() const { return settings_; }  // With the seed in use.

  // `history` is every token so far, and `place` the new one's in the reply. The same arguments
  // give the same token. The logits are as they were when it returns.
  Token sample(std::span<float> logits, std::span<const Token> history, int place);
  // The same token. It reads the whole row only if there is no shortlist, or that leaves a doubt.
  Token sample(const LogitRow& row, std::span<const Token> history, int place);
  // Whether its first cut-off keeps only a few of the greatest logits, so that a shortlist may do.
  bool reads_shortlists() const { return first_count_ > 0; }

 private:
  std::optional<Token> sample_shortlist(std::span<const float> shortlist,
                                        std::span<const Token> history, int place);
  int find_first_count() const;
  bool is_active(SamplerFilter filter) const;
  void plan_whole_draw();
  void apply(SamplerFilter filter, std::span<const Token> history, const Noise& noise);
  void penalize_repeats(std::span<const Token> history);
  void penalize_sequences(std::span<const Token> history);
  float temperature();

  float* editable_logit(Token token);  // Null if a cut-off has dropped the token.
  Candidates& candidates(size_t most_needed = SIZE_MAX);

  SamplerSettings settings_;
  // If set, it stands for the filters that came after the penalties.
  std::optional<WholeDraw::Settings> whole_settings_;
  WholeDraw whole_draw_;
  std::vector<SamplerFilter> filters_;  // The active ones.
  int first_count_ = 0;  // What the first cut-off keeps, or 0 if a shortlist cannot give that.
  std::vector<bool> is_breaker_;
  std::vector<int> tally_;  // By token; all zeros between filters.

  // Within one sample().
  std::span<float> logits_;  // Empty while `short_row_` stands for them.
  ShortRow short_row_;
  std::vector<std::pair<Token, float>> originals_;
  Candidates candidates_;
  bool gathered_ = false;
};

}  // namespace gannet
