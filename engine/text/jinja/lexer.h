#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gannet::jinja {

struct Lexeme {
  // A Sign is an operator, a bracket, or one of {{ }} {% %}.
  enum class Kind { Text, Sign, Name, String, Integer, Float, End };

  Kind kind;
  std::string text;  // A string's escapes are expanded.
  int line;
};

// White space is trimmed as under Jinja's `trim_blocks` and `lstrip_blocks`, and comments are
// dropped. The last lexeme is an End. Errors start with "line N: ".
std::vector<Lexeme> lex(std::string_view source);

}  // namespace gannet::jinja
