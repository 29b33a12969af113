#pragma once

// GBNF expressions for the text of JSON strings and numbers.

#include <string>
#include <string_view>

namespace gannet::grammar {

// What stands between the quotes of the strings that match a regular expression. It may name the
// rule `char`, for any one character. Throws for a construct that it does not support.
std::string pattern_to_gbnf(std::string_view pattern);

// The numbers from `low` to `high`, both included, with no exponent. The bounds must be in order,
// within ±2^53, and whole if `integers`.
std::string range_to_gbnf(double low, double high, bool integers);

}  // namespace gannet::grammar
