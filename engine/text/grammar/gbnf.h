#pragma once

#include <string_view>
#include <vector>

#include "engine/text/grammar/characters.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet::grammar {

struct Expression {
  enum class Kind { Character, Token, OtherToken, Rule, Sequence, Choice, Repeat };
  static constexpr int kUnbounded = -1;

  Kind kind;
  std::vector<Expression> parts;  // A Repeat has one.
  Characters characters;
  int number = 0;  // Of a rule, or of a token. OtherToken matches every token but that one.
  int least = 0, most = 0;
};

// Returns the bodies of a GBNF grammar's rules, by number. `root` is number 0. The tokens that
// it names are those of `tokenizer`.
std::vector<Expression> parse_gbnf(std::string_view text, const Tokenizer& tokenizer);

}  // namespace gannet::grammar
