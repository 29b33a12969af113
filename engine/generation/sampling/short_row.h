#pragma once

#include <span>
#include <vector>

#include "kernels/device.h"

namespace gannet {

// What a Shortlist says of a row of logits. A listed token has its logit. Any other has a ceiling:
// the last pick of its hand.
class ShortRow {
 public:
  struct Pick {
    float logit;
    float token;
  };

  // Tokens from `vocabulary_size` on are passed over.
  explicit ShortRow(int vocabulary_size) : vocabulary_size_(vocabulary_size) {}

  void start(std::span<const float> shortlist);
  // The token's logit, or else its ceiling. A ceiling stays one under any edit that keeps the order
  // of two values, as biases and penalties do.
  float& logit_of(Token token);
  // The tokens above every ceiling, and so exactly the top of the row. None if an edit has left a
  // value that the whole row would be refused for.
  std::span<const Pick> top();

 private:
  const int vocabulary_size_;
  std::vector<Pick> picks_;  // As Shortlist lays them out.
  std::vector<Pick> top_;
  std::vector<float> last_picks_;       // By hand, before any edit.
  std::vector<Pick> unlisted_;          // Those that were asked for, with their ceilings.
  std::vector<int> place_in_unlisted_;  // By token. It is stale unless that entry is the token's.
  bool is_edited_ = false;
};

}  // namespace gannet
