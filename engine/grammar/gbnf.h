#pragma once

#include <string_view>
#include <vector>

#include "engine/grammar/characters.h"

namespace gannet::grammar {

struct Expression {
  enum class Kind { Character, Rule, Sequence, Choice, Repeat };
  static constexpr int kUnbounded = -1;

  Kind kind;
  std::vector<Expression> parts;  // A Repeat has one.
  Characters characters;
  int rule = 0;
  int least = 0, most = 0;
};

// Returns the bodies of a GBNF grammar's rules, by number. `root` is number 0.
std::vector<Expression> parse_gbnf(std::string_view text);

}  // namespace gannet::grammar
