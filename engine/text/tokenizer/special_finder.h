#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "engine/text/marked_text.h"
#include "engine/text/tokenizer/vocabulary.h"

namespace gannet {

// Finds the control and user-defined tokens in a text. The vocabulary must outlive it.
class SpecialFinder {
 public:
  // The bytes include any white space that the token takes.
  struct Match {
    size_t start, size;
    Token token;
  };

  explicit SpecialFinder(const Vocabulary& vocabulary);

  // In order. A token that has a quoted byte must be within `quoted_reach`. Of two that overlap,
  // the longer wins, or in an exact vocabulary the leftmost.
  std::vector<Match> find(const MarkedText& text, Reach quoted_reach) const;

  bool takes_spaces() const { return !take_space_before_.empty() || !take_space_after_.empty(); }

 private:
  class Search;

  const Vocabulary& vocabulary_;
  std::set<size_t, std::greater<>> sizes_;
  std::bitset<256> first_bytes_;
  std::set<int64_t> take_space_before_, take_space_after_, found_last_;
};

}  // namespace gannet
