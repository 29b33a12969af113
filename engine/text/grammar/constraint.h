#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "engine/text/grammar/recognizer.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

// Follows a reply token by token, and says which tokens keep it within a grammar. A sampler draws
// as usual and asks allows(); only if that refuses does it mask() the logits and draw again.
class Constraint {
 public:
  using Cancelled = grammar::Cancelled;  // It is no Error.

  // `gbnf` is a grammar with a rule named `root`: see json_schema.h for one way to get one.
  // Throws if it is malformed. `tokenizer` must outlive the constraint.
  // Any call throws once the choice of one token has taken the recognizer `most_moves`.
  // Any call throws Cancelled once `cancel` is set, and leaves the constraint as it was.
  Constraint(const Tokenizer& tokenizer, std::string_view gbnf,
             const std::atomic<bool>* cancel = nullptr, size_t most_moves = 100'000'000);
  ~Constraint();

  // An end token is allowed once the text is complete. Another control token is allowed only
  // where the grammar names it.
  bool allows(Token token);
  // Sets the logit of every token that is not allowed to minus infinity. Throws if none is allowed.
  void mask(std::span<float> logits);
  void accept(Token token);  // It must be allowed.
  // Follows text that was written without it. Returns false, with no change, if that does not fit.
  bool accept_text(std::string_view text);
  void reset();  // For a new reply.

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gannet
