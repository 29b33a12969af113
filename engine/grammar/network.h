#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/grammar/gbnf.h"

namespace gannet::grammar {

// A grammar as one nondeterministic automaton over UTF-8 bytes for each rule.
struct Network {
  struct Node {
    enum class Kind : uint8_t {
      Return,  // The rule is complete.
      Dead,
      Byte,  // Takes one from `low` to `high`, and goes to `next`.
      Fork,  // Goes to both `next` and `other`.
      Call,  // Matches the rule numbered `other`, and goes to `next`.
    };
    Kind kind;
    uint8_t low = 0, high = 0;
    int32_t next = 0, other = 0;
  };
  static constexpr int32_t kReturn = 0, kDead = 1;  // All rules share these two nodes.

  explicit Network(std::span<const Expression> rules);  // Throws if it would be too large.

  std::vector<Node> nodes;
  std::vector<int32_t> starts;  // By rule.
};

}  // namespace gannet::grammar
