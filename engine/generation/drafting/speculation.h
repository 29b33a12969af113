#pragma once

#include <memory>
#include <vector>

#include "engine/generation/drafting/drafter.h"

namespace gannet {

// A model's drafters, and what has been learnt of its steps. It lasts from one reply to the next.
// The logits of a draft's row are the very logits of a single step, so a reply cannot tell.
struct Speculation {
  std::vector<std::unique_ptr<Drafter>> drafters;
  int most_drafts = small_step_rows - 1;
  StepCosts costs;

  // As a Drafter's.
  void start(const SamplerSettings& sampling);
  void observe(std::span<const Token> text);
  // From the drafter that promises the most. The arguments are as in a DraftRequest, but `most` may
  // be less than 1.
  std::vector<Token> draft(std::span<const Token> text, int place, int most,
                           const std::atomic<bool>* cancel);
};

}  // namespace gannet
