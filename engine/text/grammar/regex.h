#pragma once

#include <string_view>
#include <vector>

#include "engine/text/grammar/characters.h"
#include "engine/text/grammar/counts.h"

namespace gannet::grammar {

struct Regex {
  enum class Kind { Character, Sequence, Choice, Repeat, Start, End, Ahead, NotAhead };

  Kind kind;
  std::vector<Regex> parts;  // A Repeat, an Ahead and a NotAhead have one.
  Characters characters;
  Counts counts;
};

// Reads a well-formed ECMAScript pattern as a Choice of Sequences, to steer a model by. Where a
// class differs in Python, it keeps the characters that match in both. It leaves out look-behind,
// \b and flags, and takes a back reference for any text. Throws for what it cannot read.
Regex parse_regex(std::string_view pattern);

}  // namespace gannet::grammar
