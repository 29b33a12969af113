#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/text/grammar/automaton.h"

namespace gannet::grammar {

using Choices = std::vector<std::string>;  // GBNF expressions.

std::string gbnf_literal(std::string_view text);

// Gathers the rules of a grammar for JSON. Each function returns an expression, and may use the
// rule `char`, for any one character of a string.
class GbnfWriter {
 public:
  explicit GbnfWriter(std::string prefix = "r") : prefix_(std::move(prefix)) {}  // Of rules' names.

  std::string new_name() { return prefix_ + std::to_string(rule_count_++); }
  void define(const std::string& name, const Choices& choices);  // No choices match nothing.
  std::string rule(const Choices& choices);                      // Equal ones share a name.

  // Counts that would make the grammar too large are loosened.
  std::string repeat(std::string_view item, Counts counts, size_t item_size = 1);

  // These two write each character as a JSON string spells it. A regex matches anywhere in the
  // text, but for an anchor at the edge of a choice; other anchors and look-aheads are left out.
  std::string write(const Regex& regex);
  std::string write(const Automaton& automaton);

  const std::string& text() const { return text_; }

 private:
  std::string write_part(const Regex& regex);
  std::string spell(const Characters& characters);

  std::string prefix_;
  std::string text_;
  std::unordered_map<std::string, std::string> names_;  // By body.
  std::map<std::vector<Characters::Range>, std::string> spellings_;
  int rule_count_ = 0;
  size_t repeated_ = 0;  // The size of all repeats, once they are written out.
};

}  // namespace gannet::grammar
