#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/grammar/formats.h"
#include "engine/text/grammar/gbnf_writer.h"

namespace gannet::grammar {

// All that is asked of a string.
struct StringShape {
  Counts length;
  const Format* format = nullptr;
  std::vector<std::string> patterns, unwanted_patterns, unwanted_values;

  auto operator<=>(const StringShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Writes the rules for strings. A demand that would make one too large is left out.
class JsonStrings {
 public:
  explicit JsonStrings(GbnfWriter& writer) : writer_(writer) {}

  bool is_possible(const StringShape& shape);
  std::string rule_for(const StringShape& shape);  // With its quotes.

 private:
  const Regex& regex_of(const std::string& pattern);
  const Regex* lone_regex(const StringShape& shape);
  const std::optional<Automaton>& automaton_of(const StringShape& shape);
  Automaton intersect_all(const StringShape& shape, const std::string& format);
  Automaton charged(Automaton automaton);

  GbnfWriter& writer_;
  std::map<std::string, Regex> regexes_;
  std::map<StringShape, std::optional<Automaton>> automata_;
  std::map<StringShape, std::string> rules_;
  size_t states_made_ = 0, states_written_ = 0;
};

}  // namespace gannet::grammar
