#pragma once

#include <string>
#include <vector>

#include "engine/text/grammar/gbnf_writer.h"
#include "engine/text/grammar/keywords.h"

namespace gannet::grammar {

// All that is asked of a number, but for whether it is an integer.
struct NumberShape {
  std::vector<Bound> lower, upper;
  const Json* step = nullptr;  // Its `multipleOf`.
};

// Whether some number of `types`, which holds kInteger, kFraction or both, is within the bounds.
bool is_possible(const NumberShape& shape, Types types);

// It may use the rules `integer` and `number`.
std::string number_rule(GbnfWriter& writer, const NumberShape& shape, Types types);

}  // namespace gannet::grammar
