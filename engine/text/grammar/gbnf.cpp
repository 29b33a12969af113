#include "engine/text/grammar/gbnf.h"

#include <map>

#include "engine/text/grammar/scanner.h"
#include "engine/text/nesting.h"
#include "engine/text/utf8.h"

namespace gannet::grammar {
namespace {

using Kind = Expression::Kind;

constexpr int kMaxNesting = 100;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameBytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

void skip_spaces(Scanner& in) {
  for (in.take_all(" \t\r\n"); in.at_any("#"); in.take_all(" \t\r\n"))
    in.take(in.rest().find('\n'));
}

Expression one_of(Characters characters) {
  return {.kind = Kind::Character, .characters = std::move(characters)};
}

class Parser {
 public:
  Parser(std::string_view text, const Tokenizer& tokenizer)
      : in_(utf8::without_byte_order_mark(text)), tokenizer_(tokenizer) {
    number_of("root");
  }

  std::vector<Expression> run() {
    try {
      for (skip_spaces(in_); !in_.done();) read_rule();
    } catch (const Error& error) {
      fail("line {}: {}", in_.line(), error.what());
    }
    std::vector<Expression> rules(numbers_.size());
    for (const auto& [name, number] : numbers_) {
      if (!bodies_.contains(number)) fail("the rule '{}' is not defined", name);
      rules[number] = std::move(bodies_[number]);
    }
    return rules;
  }

 private:
  int number_of(std::string_view name) {
    return numbers_.try_emplace(name, int(numbers_.size())).first->second;
  }

  void read_rule() {
    const std::string_view name = in_.take_all(kNameBytes);
    if (name.empty()) in_.expected("a rule's name");
    const int number = number_of(name);
    if (bodies_.contains(number)) fail("the rule '{}' is defined twice", name);
    skip_spaces(in_);
    in_.expect("::=");
    bodies_[number] = choice();
  }

  // A rule runs until the next one starts, wherever its lines break.
  bool at_next_rule() const {
    Scanner ahead = in_;
    if (ahead.take_all(kNameBytes).empty()) return false;
    skip_spaces(ahead);
    return ahead.accept("::=");
  }

  Expression choice() {
    const Nesting nesting(depth_, kMaxNesting);
    Expression result{Kind::Choice};
    do {
      Expression sequence{Kind::Sequence};
      for (skip_spaces(in_); !in_.done() && !in_.at_any("|)") && !at_next_rule();) {
        sequence.parts.push_back(repeats(atom()));
      }
      result.parts.push_back(std::move(sequence));
    } while (in_.accept("|"));
    return result;
  }

  Expression repeats(Expression item) {
    skip_spaces(in_);
    if (!in_.at_any("*+?{")) return item;
    const Nesting nesting(depth_, kMaxNesting);
    Expression result{.kind = Kind::Repeat, .most = Expression::kUnbounded};
    result.parts.push_back(std::move(item));
    const char sign = in_.take(1).front();
    if (sign == '+') result.least = 1;
    if (sign == '?') result.most = 1;
    if (sign == '{') {
      result.least = result.most = count(0);
      if (in_.accept(",")) result.most = count(Expression::kUnbounded);
      in_.expect("}");
      if (result.most != Expression::kUnbounded && result.most < result.least) {
        fail("the counts {{{},{}}} are out of order", result.least, result.most);
      }
    }
    return repeats(std::move(result));
  }

  int count(int fallback) {
    skip_spaces(in_);
    const std::string_view digits = in_.take_all(kDigits);
    if (digits.size() > 9) fail("a count is too large");
    skip_spaces(in_);
    return digits.empty() ? fallback : std::stoi(std::string(digits));
  }

  Expression atom() {
    if (in_.accept("\"")) return literal();
    if (in_.accept("[")) return character_class();
    if (in_.accept(".")) return one_of(Characters().complement());
    if (in_.accept("(")) {
      Expression group = choice();
      in_.expect(")");
      return group;
    }
    if (in_.accept("!")) return {.kind = Kind::OtherToken, .number = token()};
    if (in_.at_any("<")) return {.kind = Kind::Token, .number = token()};
    if (!in_.at_any(kNameBytes)) in_.expected("a name, a string, a class or a group");
    return {.kind = Kind::Rule, .number = number_of(in_.take_all(kNameBytes))};
  }

  // <[64]> gives a token's id, and <think> its spelling, brackets included.
  Token token() {
    if (in_.accept("<[")) {
      if (!in_.at_any(kDigits)) in_.expected("a token's id");
      const Token id = count(0);
      in_.expect("]>");
      if (id >= tokenizer_.size()) fail("this model has no token {}", id);
      return id;
    }
    if (!in_.at_any("<")) in_.expected("a token, such as <think> or <[1]>");
    std::string spelling(in_.take(in_.rest().find_first_of(">\r\n")));
    in_.expect(">");
    spelling += '>';
    const std::vector<Token> tokens = tokenizer_.encode(spelling, {.parse_special = true});
    if (tokens.size() != 1) fail("{:?} is not one token of this model", spelling);
    return tokens.front();
  }

  int32_t character(std::string_view closing) {
    if (in_.done()) in_.expected(closing);
    return in_.accept("\\") ? in_.take_escape() : in_.take_character();
  }

  Expression literal() {
    Expression result{Kind::Sequence};
    while (!in_.accept("\"")) {
      const int32_t code = character("a closing quote");
      result.parts.push_back(one_of(Characters({{code, code}})));
    }
    return result;
  }

  Expression character_class() {
    const bool negated = in_.accept("^");
    std::vector<Characters::Range> ranges;
    while (!in_.accept("]")) {
      const int32_t first = character("]");
      const int32_t last =
          !in_.rest().starts_with("-]") && in_.accept("-") ? character("]") : first;
      if (last < first) fail("a range of characters is out of order");
      ranges.push_back({first, last});
    }
    const Characters set(std::move(ranges));
    return one_of(negated ? set.complement() : set);
  }

  Scanner in_;
  const Tokenizer& tokenizer_;
  std::map<std::string_view, int> numbers_;
  std::map<int, Expression> bodies_;
  int depth_ = 0;
};

}  // namespace

std::vector<Expression> parse_gbnf(std::string_view text, const Tokenizer& tokenizer) {
  return Parser(text, tokenizer).run();
}

}  // namespace gannet::grammar
