#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "engine/text/grammar/gbnf.h"

namespace gannet::grammar {

// A grammar as one nondeterministic automaton over UTF-8 bytes for each rule.
struct Network {
  struct Node {
    enum class Kind : uint8_t {
      Return,  // The rule is complete.
      Dead,
      Byte,        // Takes one from `low` to `high`, and goes to `next`.
      Token,       // Takes the whole token `other`, and goes to `next`.
      OtherToken,  // The same for any token but `other`.
      Fork,        // Goes to both `next` and `other`.
      Call,        // Matches the rule numbered `other`, and goes to `next`.
    };
    Kind kind;
    uint8_t low = 0, high = 0;
    int32_t next = 0, other = 0;

    // x{0,n} is written out as n copies of x. The nodes at one place in each copy have the same
    // `twin`, and the one with the most `copies_left` after it matches all that the others do.
    // Any other node is its own twin.
    int32_t twin = 0, copies_left = 0;
  };
  static constexpr int32_t kReturn = 0, kDead = 1;  // All rules share these two nodes.

  // A node from which no text completes its rule is made Dead. Throws if it would be too large.
  explicit Network(std::span<const Expression> rules);

  std::vector<Node> nodes;
  std::vector<int32_t> starts;  // By rule. A rule that the root never reaches is Dead.
  std::set<Token> named_tokens;
};

}  // namespace gannet::grammar
