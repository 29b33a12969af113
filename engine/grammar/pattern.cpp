// The regular expressions of JSON Schema, which are ECMAScript's, less look-around and back
// references.

#include <fmt/format.h>

#include "engine/grammar/characters.h"
#include "engine/grammar/json_text.h"
#include "engine/grammar/scanner.h"
#include "engine/text/nesting.h"

namespace gannet::grammar {
namespace {

using Ranges = std::vector<Characters::Range>;

constexpr int kMaxNesting = 30;

// One of `set`, as JSON spells it. Of the control characters, only those with a letter are kept.
std::string spell(const Characters& set) {
  const Characters plain = set.without(Characters({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}}));
  std::string text = "([";
  for (const auto& [first, last] : plain.ranges()) {
    text += fmt::format("\\U{:08X}-\\U{:08X}", first, last);
  }
  text += "]";
  constexpr std::pair<char, const char*> kEscapes[] = {
      {'"', "\\\""}, {'\\', "\\\\"}, {'\n', "n"}, {'\r', "r"}, {'\t', "t"}};
  for (const auto& [code, letter] : kEscapes) {
    if (set.contains(code)) text += fmt::format(R"( | "\\{}")", letter);
  }
  if (text == "([]") fail("a class holds no character that can be written");
  return text + ")";
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : in_(pattern) {}

  // A pattern matches anywhere in a string, except where it is anchored.
  std::string run() {
    std::vector<std::string> choices;
    do {
      std::string text = in_.accept("^") ? "" : "char* ";
      text += sequence();
      choices.push_back(text + (in_.accept("$") ? "" : "char*"));
    } while (in_.accept("|"));
    if (!in_.done()) in_.expected("the end of the pattern");
    return fmt::format("({})", fmt::join(choices, " | "));
  }

 private:
  std::string sequence() {
    std::string text;
    while (!in_.done() && !in_.at_any("|)$")) {
      text += atom();
      text += quantifier() + " ";
    }
    return text;
  }

  std::string quantifier() {
    std::string text;
    if (in_.at_any("*+?")) {
      text = in_.take(1);
    } else if (in_.accept("{")) {
      if (!in_.at_any("0123456789")) in_.expected("a count");
      text = fmt::format("{{{}}}", in_.take_all("0123456789,"));
      in_.expect("}");
    }
    in_.accept("?");  // A lazy quantifier matches the same strings.
    return text;
  }

  std::string atom() {
    if (in_.accept("(")) return group();
    if (in_.accept("[")) return spell(bracket());
    if (in_.accept(".")) {
      return spell(Characters({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}).complement());
    }
    if (in_.at_any("*+?{^")) in_.expected("a character, a class or a group");
    return spell(character());
  }

  std::string group() {
    const Nesting nesting(depth_, kMaxNesting);
    if (!in_.accept("?:") && in_.at_any("?")) {
      fail("a group that starts {:?} is not supported", in_.rest().substr(0, 2));
    }
    std::string text = "(" + sequence();
    while (in_.accept("|")) text += "| " + sequence();
    in_.expect(")");
    return text + ")";
  }

  Characters bracket() {
    const bool negated = in_.accept("^");
    Ranges ranges;
    while (!in_.accept("]")) {
      const Ranges item = character().ranges();
      ranges.insert(ranges.end(), item.begin(), item.end());
      const bool single = item.size() == 1 && item[0].first == item[0].last;
      if (single && !in_.rest().starts_with("-]") && in_.accept("-")) {
        const Characters::Range end = character().ranges().front();
        if (end.first != end.last || end.last < item[0].first) fail("a range is malformed");
        ranges.back().last = end.last;
      }
    }
    return negated ? Characters(ranges).complement() : Characters(ranges);
  }

  // One character, or a class such as \d.
  Characters character() {
    const bool escaped = in_.accept("\\");
    if (!escaped || !in_.at_any("dDwWsS")) {
      const int32_t code = escaped ? in_.take_escape() : in_.take_character();
      return Characters({{code, code}});
    }
    const bool negated = in_.at_any("DWS");
    Ranges ranges = {{'0', '9'}};
    if (in_.at_any("wW")) ranges = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (in_.at_any("sS")) {
      ranges = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    }
    in_.take(1);
    return negated ? Characters(ranges).complement() : Characters(ranges);
  }

  Scanner in_;
  int depth_ = 0;
};

}  // namespace

std::string pattern_to_gbnf(std::string_view pattern) { return Translator(pattern).run(); }

}  // namespace gannet::grammar
