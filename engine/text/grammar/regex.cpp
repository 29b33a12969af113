#include "engine/text/grammar/regex.h"

#include <map>
#include <optional>

#include "engine/text/grammar/matcher.h"
#include "engine/text/grammar/scanner.h"
#include "engine/text/nesting.h"

namespace gannet::grammar {
namespace {

using Kind = Regex::Kind;
using Ranges = std::vector<Characters::Range>;

constexpr int kMaxNesting = 100;
constexpr std::string_view kDigits = "0123456789";

Regex one_of(Characters characters) {
  return {.kind = Kind::Character, .characters = std::move(characters)};
}

// \d, \w or \s: what it matches in both dialects or, if `widely`, what it may match in either.
Characters class_named(char letter, bool widely) {
  Ranges ranges = {{'0', '9'}};
  if (letter == 'w') ranges = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
  if (letter == 's') {
    ranges = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},
              {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029},
              {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}};
    if (widely)
      ranges.insert(ranges.end(), {{0x1C, 0x1F}, {0x85, 0x85}, {0x180E, 0x180E}, {0xFEFF, 0xFEFF}});
  } else if (widely) {
    ranges.push_back({0xAA, utf8::kLastCode});
  }
  return Characters(std::move(ranges));
}

class Parser {
 public:
  explicit Parser(std::string_view pattern) : in_(pattern) {}

  Regex run() {
    Regex regex = choice();
    if (!in_.done()) in_.expected("the end of the pattern");
    return regex;
  }

 private:
  Regex choice() {
    const Nesting nesting(depth_, kMaxNesting);
    Regex result{Kind::Choice};
    do {
      Regex sequence{Kind::Sequence};
      while (!in_.done() && !in_.at_any("|)")) {
        Regex item = atom();
        if (const std::optional<Counts> counts = quantifier()) {
          if (!in_.accept("?")) in_.accept("+");  // Lazy or possessive.
          sequence.parts.push_back({.kind = Kind::Repeat, .counts = *counts});
          sequence.parts.back().parts.push_back(std::move(item));
        } else if (item.kind != Kind::Sequence) {  // Which stands for something left out.
          sequence.parts.push_back(std::move(item));
        }
      }
      result.parts.push_back(std::move(sequence));
    } while (in_.accept("|"));
    return result;
  }

  std::optional<Counts> quantifier() {
    if (in_.accept("*")) return Counts{};
    if (in_.accept("+")) return Counts{.least = 1};
    if (in_.accept("?")) return Counts{.most = 1};
    Scanner ahead = in_;  // A brace that starts no count is itself.
    if (!ahead.accept("{") || !ahead.at_any(kDigits)) return std::nullopt;
    const auto count = [&] {
      const std::string_view digits = ahead.take_all(kDigits);
      int value = Counts::kAny;
      std::from_chars(digits.begin(), digits.end(), value);
      return value;
    };
    const int least = count();
    const int most = ahead.accept(",") ? count() : least;
    if (!ahead.accept("}")) return std::nullopt;
    in_ = ahead;
    return Counts{least, most};
  }

  Regex atom() {
    if (in_.accept("(")) return group();
    if (in_.accept("[")) return one_of(bracket());
    if (in_.accept(".")) {
      return one_of(Characters({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}).complement());
    }
    if (in_.accept("^") || in_.accept("\\A")) return {Kind::Start};
    if (in_.accept("$") || in_.accept("\\Z") || in_.accept("\\z")) return {Kind::End};
    if (in_.accept("\\b") || in_.accept("\\B")) return {Kind::Sequence};
    if (Scanner ahead = in_; ahead.accept("\\") && ahead.at_any("123456789")) {
      in_.take(2);
      return {.kind = Kind::Choice, .parts = {{Kind::Repeat, {one_of(Characters().complement())}}}};
    }
    return one_of(character(false));
  }

  Regex group() {
    Regex result{Kind::Choice};
    if (in_.accept("?=")) {
      result.kind = Kind::Ahead;
    } else if (in_.accept("?!")) {
      result.kind = Kind::NotAhead;
    } else if (in_.accept("?<=") || in_.accept("?<!")) {
      result.kind = Kind::Sequence;
    } else if (in_.accept("?<") || in_.accept("?P<")) {
      in_.take(in_.rest().find('>'));
      in_.expect(">");
    } else if (in_.accept("?")) {
      in_.take_all("imsu-");
      if (in_.accept(")")) return {Kind::Sequence};
      in_.expect(":");
    }
    Regex inside = choice();
    in_.expect(")");
    if (result.kind != Kind::Sequence) result.parts.push_back(std::move(inside));
    return result;
  }

  Characters bracket() {
    const bool negated = in_.accept("^");
    Ranges ranges;
    while (!in_.accept("]")) {
      if (in_.rest().starts_with("[:")) fail("POSIX classes are not read");
      const Ranges item = character(negated).ranges();
      ranges.insert(ranges.end(), item.begin(), item.end());
      const bool single = item.size() == 1 && item[0].first == item[0].last;
      if (single && !in_.rest().starts_with("-]") && in_.accept("-")) {
        const Ranges end = character(negated).ranges();
        if (end.size() != 1 || end[0].last < item[0].first) fail("a range is malformed");
        ranges.back().last = end[0].last;
      }
    }
    return negated ? Characters(ranges).complement() : Characters(ranges);
  }

  // One character, or a class such as \d.
  Characters character(bool widely) {
    const auto only = [](int32_t code) { return Characters({{code, code}}); };
    if (!in_.accept("\\")) return only(in_.take_character());
    if (in_.at_any("dws")) return class_named(in_.take(1).front(), widely);
    if (in_.at_any("DWS"))
      return class_named(char(in_.take(1).front() - 'A' + 'a'), !widely).complement();
    if (in_.at_any("pP")) {
      const size_t size = in_.rest().substr(1).starts_with('{') ? in_.rest().find('}') + 1 : 2;
      const auto [entry, is_new] = properties_.try_emplace(in_.take(size));
      if (is_new) entry->second = Matcher::members_of("\\" + std::string(entry->first));
      return entry->second;
    }
    if (in_.accept("f")) return only('\f');
    if (in_.accept("v")) return only('\v');
    if (in_.accept("b")) return only('\b');
    if (in_.accept("0")) return only(0);
    return only(in_.take_escape());
  }

  Scanner in_;
  std::map<std::string_view, Characters> properties_;  // Each takes a pass over all of Unicode.
  int depth_ = 0;
};

}  // namespace

Regex parse_regex(std::string_view pattern) { return Parser(pattern).run(); }

}  // namespace gannet::grammar
