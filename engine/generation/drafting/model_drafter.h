#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>

#include "engine/generation/drafting/draft_source.h"
#include "engine/generation/drafting/drafter.h"
#include "engine/generation/sampling/sampler.h"

namespace gannet {

// Proposes what a smaller model or a draft head would write, drawn with the model's own noise.
class ModelDrafter : public Drafter {
 public:
  // `target` describes the model that is drafted for.
  ModelDrafter(std::unique_ptr<DraftSource> source, const ModelInfo& target);

  void start(const SamplerSettings& sampling) override;
  void observe(std::span<const Token> text) override;
  double promise(const DraftRequest& request) override;
  std::vector<Token> propose(const DraftRequest& request) override;

  std::optional<Token> next_draft() const;  // Its guess at the token that observe() hears next.

 private:
  struct Draft {
    Token token;
    Acceptance* acceptance;
  };

  const Draft& draft(int place);
  double sureness_of(Token token, const LogitRow& row);
  bool pays_to_go_on(std::span<const double> chances, const DraftRequest& request) const;

  std::unique_ptr<DraftSource> source_;
  const int vocabulary_size_;  // That both have.
  const double size_ratio_;
  std::optional<Sampler> sampler_;
  ShortRow short_row_;
  Candidates likeliest_;

  std::array<Acceptance, 7> acceptances_ = {0.3, 0.4, 0.55, 0.7, 0.8, 0.88, 0.95};  // By sureness.
  Acceptance overall_ = 0.6;
  std::deque<Draft> unscored_;  // The latest drafts, as long as those before them were right.
  StepCosts::Choice choice_;
  double draft_seconds_ = 0;
  double trial_seconds_ = 0;
};

}  // namespace gannet
