#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/text/grammar/regex.h"

namespace gannet::grammar {

// A set of strings as a deterministic automaton over code points. Unlike grammars, two of these can
// be intersected. Each way of making one throws TooLarge if it would take too many states.
class Automaton {
 public:
  struct TooLarge {};

  // An edge takes the code points from its `first` up to that of the next edge.
  struct Edge {
    int32_t first, target;
  };
  struct State {
    std::vector<Edge> edges;
    bool accepts = false;
    bool alive = false;  // Some text leads from here to a state that accepts.
  };

  // The strings of up to `longest` characters in which the regex finds a match, and perhaps some
  // longer ones. It obeys a look-ahead only at the start of a string.
  static Automaton matching(const Regex& regex, int longest = Counts::kAny);
  static Automaton of_words(std::span<const std::string> words);
  static Automaton of_length(Counts length);
  // The texts whose digits, read as one integer, are a multiple of `step`.
  static Automaton of_multiples(int step);

  Automaton operator&(const Automaton& other) const;
  Automaton operator~() const;

  const std::vector<State>& states() const { return states_; }  // The first is the start.
  bool empty() const { return !states_.front().alive; }
  int longest() const;  // Of its strings, in characters. Counts::kAny if there is none.

 private:
  explicit Automaton(std::vector<State> states);
  static Automaton matching_sequence(const Regex& sequence, int longest);

  std::vector<State> states_;
};

}  // namespace gannet::grammar
