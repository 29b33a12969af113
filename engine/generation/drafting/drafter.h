#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "engine/generation/drafting/step_costs.h"
#include "engine/generation/sampling/settings.h"

namespace gannet {

struct DraftRequest {
  std::span<const Token> text;  // The prompt and the reply so far.
  int place = 0;                // Of the first draft, in the reply.
  int most = 0;                 // At least 1.
  const StepCosts& costs;
  const std::atomic<bool>* cancel = nullptr;
};

// Guesses how a text goes on. A wrong guess costs time, and never changes the text.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // A reply starts, or goes on after another prompt. `sampling` has its seed.
  virtual void start(const SamplerSettings& sampling) = 0;
  // The model has chosen the last token of `text`. This is told of each, drafted or not.
  virtual void observe(std::span<const Token> text) = 0;
  // The tokens a second that it expects its drafts to give, or 0 if it would make none.
  virtual double promise(const DraftRequest& request) = 0;
  virtual std::vector<Token> propose(const DraftRequest& request) = 0;  // After promise().
};

// The chance that a kind of draft is accepted: a guess at first, and then the recent share.
class Acceptance {
 public:
  Acceptance(double guess) : chance_(guess) {}

  double chance() const { return chance_; }
  void record(bool accepted) {
    constexpr int remembered = 48;
    samples_ = std::min(samples_ + 1, remembered);
    chance_ += (double(accepted) - chance_) / samples_;
  }

 private:
  double chance_;
  int samples_ = 4;  // The guess counts as so many.
};

}  // namespace gannet
