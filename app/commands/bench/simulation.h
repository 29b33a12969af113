#pragma once

#include <memory>
#include <random>

#include "engine/generation/drafting/model_drafter.h"
#include "engine/generation/generation.h"

namespace gannet::app {

// Generates as a reply does, with a real drafter, except that a coin decides whether the model
// agrees with each draft. So even random weights show what speculation gains at that acceptance.
class SimulatedReplies {
 public:
  // All that `model` refers to must outlive it.
  SimulatedReplies(const LanguageModel& model, std::unique_ptr<DraftSource> source, int most_drafts,
                   double acceptance);

  // Runs `first` after the session's tokens, and gives `count` tokens.
  Reply generate(Token first, int count);

 private:
  Token overrule(Token sampled);

  Speculation speculation_;
  LanguageModel model_;
  const ModelDrafter* drafter_;
  std::mt19937 random_;
  std::bernoulli_distribution accepts_;
};

}  // namespace gannet::app
