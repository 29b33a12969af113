#pragma once

#include <cstdint>
#include <span>

#include "engine/execution/session.h"

namespace gannet {

// A running perplexity, by llama-perplexity's method.
class Perplexity {
 public:
  // Starts from an empty state, and scores each token of the chunk's second half but its first.
  void score_chunk(Session& session, std::span<const Token> chunk);
  void score(std::span<const float> logits, Token actual);

  double value() const;
  double standard_error() const;

 private:
  // Of x = -ln p.
  int64_t count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace gannet
