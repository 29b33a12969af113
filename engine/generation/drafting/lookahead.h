#pragma once

#include <memory>
#include <vector>

#include "engine/execution/session.h"
#include "engine/generation/drafting/drafter.h"

namespace gannet {

// A model's drafters, and what has been learnt of its steps. It lasts from one reply to the next.
struct Speculation {
  std::vector<std::unique_ptr<Drafter>> drafters;
  int most_drafts = small_step_rows - 1;
  StepCosts costs;
};

// Gives a reply its logits one token at a time. Behind that, a step may run drafts too: while the
// chosen tokens equal them, their logits are already there. Those are the very logits of single
// steps, so the reply cannot tell.
class Lookahead {
 public:
  // The session has just given the logits of its last token. `speculation` may be null.
  Lookahead(Session& session, Speculation* speculation, const SamplerSettings& sampling,
            const std::atomic<bool>* cancel);

  std::span<const Token> text() const { return text_; }
  LogitRow logits() { return session_.logit_row(row_); }  // For the token after text().

  // Appends the token chosen for `place` in the reply. At most `most_after` will follow it.
  void advance(Token token, int place, int most_after);
  void settle();  // Leaves the session with text() alone.

  int drafted() const { return drafted_; }
  int accepted() const { return accepted_; }

 private:
  std::vector<Token> draft(int place, int most) const;

  Session& session_;
  Speculation* const speculation_;  // Null if there will be no drafts.
  const std::atomic<bool>* const cancel_;
  std::vector<Token> text_;
  std::vector<Token> step_;  // The last step's rows: a chosen token, and then its drafts.
  int row_ = 0;              // The last of them that is in text().
  int drafted_ = 0;
  int accepted_ = 0;
};

}  // namespace gannet
