#include <algorithm>
#include <initializer_list>

#include "engine/text/jinja/lexer.h"
#include "engine/text/jinja/syntax.h"
#include "engine/text/nesting.h"
#include "kernels/base/strings.h"

namespace gannet::jinja {
namespace {

using Kind = Node::Kind;
using Words = std::initializer_list<std::string_view>;

constexpr int kMaxNesting = 100;  // Of brackets and blocks.
constexpr int kMaxHeight = 300;   // A chain such as a + b + c also deepens the tree.

// The arithmetic signs, from the loosest to the tightest.
constexpr std::string_view kSignLevels[][4] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};

// Recursive descent, with one function for each level of Jinja's precedence.
class Parser {
 public:
  explicit Parser(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  Node run() {
    try {
      return block({});
    } catch (const Error& error) {
      fail("line {}: {}", peek().line, error.what());
    }
  }

 private:
  const Lexeme& peek(size_t ahead = 0) const {
    return lexemes_[std::min(next_ + ahead, lexemes_.size() - 1)];
  }
  const std::string& take() { return lexemes_[next_++].text; }

  bool at(std::string_view word, size_t ahead = 0) const {
    const Lexeme& lexeme = peek(ahead);
    return (lexeme.kind == Lexeme::Kind::Sign || lexeme.kind == Lexeme::Kind::Name) &&
           lexeme.text == word;
  }
  template <typename Range = Words>
  bool at_any(const Range& words, size_t ahead = 0) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return at(word, ahead); });
  }
  bool accept(std::string_view word) {
    if (!at(word)) return false;
    ++next_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (peek().kind == Lexeme::Kind::End) fail("expected {}, but the template ends", what);
    fail("expected {}, but found {:?}", what, peek().text.substr(0, 40));
  }
  void expect(std::string_view word) {
    if (!accept(word)) expected(word);
  }
  const std::string& expect_name() {
    if (peek().kind != Lexeme::Kind::Name) expected("a name");
    return take();
  }

  static void adopt(Node& parent, Node child) {
    if (child.height >= kMaxHeight) fail("an expression is too long or too deep");
    parent.height = std::max(parent.height, child.height + 1);
    parent.children.push_back(std::move(child));
  }
  template <typename... Children>
  Node make(Kind kind, std::string_view name, Children... children) const {
    Node node{kind, lexemes_[std::max<size_t>(next_, 1) - 1].line, std::string(name)};
    (adopt(node, std::move(children)), ...);
    return node;
  }
  Node literal(Value value) const {
    Node node = make(Kind::Literal, "");
    node.literal = std::move(value);
    return node;
  }

  // Calls `item` for each item of a list with commas, and takes the closing bracket.
  template <typename Item>
  void until(std::string_view closing, Item item) {
    while (!accept(closing)) {
      item();
      if (!at(closing)) expect(",");
    }
  }

  // Statements up to a tag that starts with one of `ends`, which is left as the next lexeme.
  Node block(Words ends) {
    const Nesting nesting(depth_, kMaxNesting);
    Node node = make(Kind::Block, "");
    while (peek().kind != Lexeme::Kind::End) {
      if (peek().kind == Lexeme::Kind::Text) {
        adopt(node, make(Kind::Output, "", literal(Value::text(take()))));
      } else if (accept("{{")) {
        adopt(node, make(Kind::Output, "", tuple(&Parser::expression)));
        expect("}}");
      } else {
        expect("{%");
        if (at_any(ends)) return node;
        adopt(node, statement());
        expect("%}");
      }
    }
    if (ends.size() > 0) expected(*std::rbegin(ends));
    return node;
  }

  Node body(Words ends) {
    expect("%}");
    return block(ends);
  }

  // A body that `break` and `continue` cannot leave, with its end tag's name.
  Node closed_body(std::string_view end) {
    const bool in_loop = std::exchange(in_loop_, false);
    Node node = body({end});
    expect(end);
    in_loop_ = in_loop;
    return node;
  }

  Node statement() {
    const std::string& tag = expect_name();
    if (tag == "if") return if_statement();
    if (tag == "for") return for_statement();
    if (tag == "set") return set_statement();
    if (tag == "macro") return macro();
    if (tag == "generation") {
      return make(Kind::Output, "", make(Kind::Capture, "", closed_body("endgeneration")));
    }
    if (tag == "break" || tag == "continue") {
      if (!in_loop_) fail("'{}' is outside a loop", tag);
      return make(tag == "break" ? Kind::Break : Kind::Continue, "");
    }
    if (tag.starts_with("end") || tag == "else" || tag == "elif") fail("'{}' is out of place", tag);
    fail("the tag '{}' is not supported", tag);
  }

  Node if_statement() {
    Node node = make(Kind::If, "");
    do {
      adopt(node, tuple(&Parser::disjunction));
      adopt(node, body({"elif", "else", "endif"}));
    } while (accept("elif"));
    if (accept("else")) {
      adopt(node, literal(true));
      adopt(node, body({"endif"}));
    }
    expect("endif");
    return node;
  }

  Node for_statement() {
    Node node = make(Kind::For, "", tuple(&Parser::target));
    expect("in");
    adopt(node, tuple(&Parser::disjunction));
    adopt(node, accept("if") ? expression() : literal(true));
    const bool in_loop = std::exchange(in_loop_, true);
    adopt(node, body({"else", "endfor"}));
    in_loop_ = in_loop;
    adopt(node, accept("else") ? body({"endfor"}) : make(Kind::Block, ""));
    expect("endfor");
    return node;
  }

  Node set_statement() {
    Node node = make(Kind::Set, "", tuple(&Parser::target));
    adopt(node, accept("=") ? tuple(&Parser::expression)
                            : make(Kind::Capture, "", closed_body("endset")));
    return node;
  }

  Node macro() {
    Node node = make(Kind::Macro, expect_name());
    expect("(");
    until(")", [&] {
      const std::string& name = expect_name();
      adopt(node, make(Kind::Named, name, accept("=") ? expression() : literal({})));
    });
    adopt(node, closed_body("endmacro"));
    return node;
  }

  Node target() {
    const Nesting nesting(depth_, kMaxNesting);
    if (accept("(")) {
      Node node = tuple(&Parser::target);
      expect(")");
      return node;
    }
    Node node = make(Kind::Name, expect_name());
    if (!accept(".")) return node;
    return make(Kind::Attribute, expect_name(), std::move(node));
  }

  // One item, or a Tuple if there is a comma.
  Node tuple(Node (Parser::*item)()) {
    Node first = (this->*item)();
    if (!at(",")) return first;
    Node node = make(Kind::Tuple, "", std::move(first));
    while (accept(",") && !at_any({")", "}}", "%}"})) adopt(node, (this->*item)());
    return node;
  }

  Node expression() {
    const Nesting nesting(depth_, kMaxNesting);
    Node node = disjunction();
    while (accept("if")) {
      node = make(Kind::Conditional, "", disjunction(), std::move(node));
      adopt(node, accept("else") ? expression() : literal({}));
    }
    return node;
  }

  Node disjunction() {
    Node node = conjunction();
    while (accept("or")) node = make(Kind::Or, "", std::move(node), conjunction());
    return node;
  }

  Node conjunction() {
    Node node = negation();
    while (accept("and")) node = make(Kind::And, "", std::move(node), negation());
    return node;
  }

  Node negation() {
    if (!accept("not")) return comparison();
    const Nesting nesting(depth_, kMaxNesting);
    return make(Kind::Not, "", negation());
  }

  Node comparison() {
    Node node = make(Kind::Comparison, "", arithmetic(0));
    while (at_any({"==", "!=", "<", "<=", ">", ">=", "in"}) || (at("not") && at("in", 1))) {
      std::string sign = take();
      if (sign == "not") sign += " " + take();
      adopt(node, make(Kind::Named, sign, arithmetic(0)));
    }
    return std::move(node.children.size() == 1 ? node.children.front() : node);
  }

  Node arithmetic(size_t level) {
    if (level == std::size(kSignLevels)) return filters(signed_operand());
    Node node = arithmetic(level + 1);
    while (at_any(kSignLevels[level])) {
      const std::string& sign = take();
      node = make(Kind::Arithmetic, sign, std::move(node), arithmetic(level + 1));
    }
    return node;
  }

  Node signed_operand() {
    if (!at_any({"-", "+"})) return suffixes(primary());
    const Nesting nesting(depth_, kMaxNesting);
    const std::string& sign = take();
    return make(Kind::Arithmetic, sign, literal(int64_t(0)), signed_operand());
  }

  Node filters(Node node) {
    while (at_any({"|", "is"})) {
      const bool is_test = take() == "is";
      const bool negated = is_test && accept("not");
      node = make(is_test ? Kind::Test : Kind::Filter, expect_name(), std::move(node));
      if (accept("(")) {
        arguments(node);
      } else if (is_test && at_bare_argument()) {
        adopt(node, suffixes(primary()));
      }
      if (negated) node = make(Kind::Not, "", std::move(node));
    }
    return node;
  }

  // As in `x is divisibleby 3`.
  bool at_bare_argument() const {
    return peek().kind == Lexeme::Kind::Sign ? at_any({"[", "{"}) : !at_any({"else", "or", "and"});
  }

  void arguments(Node& call) {
    until(")", [&] {
      if (peek().kind != Lexeme::Kind::Name || !at("=", 1)) return adopt(call, expression());
      const std::string& name = take();
      expect("=");
      adopt(call, make(Kind::Named, name, expression()));
    });
  }

  Node suffixes(Node node) {
    while (true) {
      if (accept("(")) {
        node = make(Kind::Call, "", std::move(node));
        arguments(node);
      } else if (accept("[")) {
        node = subscript(std::move(node));
      } else if (!accept(".")) {
        return node;
      } else if (peek().kind == Lexeme::Kind::Integer) {
        node = make(Kind::Element, "", std::move(node), primary());
      } else {
        node = make(Kind::Attribute, expect_name(), std::move(node));
      }
    }
  }

  Node subscript(Node object) {
    Node node = make(Kind::Element, "", std::move(object), at(":") ? literal({}) : expression());
    if (at(":")) {
      node.kind = Kind::Slice;
      for (int bound = 0; bound < 2; ++bound) {
        adopt(node, accept(":") && !at_any({":", "]"}) ? expression() : literal({}));
      }
    }
    expect("]");
    return node;
  }

  template <typename T>
  Node number() {
    const std::optional<T> value = parse_number<T>(take());
    if (!value) fail("a number is out of range");
    return literal(*value);
  }

  Node primary() {
    switch (peek().kind) {
      case Lexeme::Kind::Integer:
        return number<int64_t>();
      case Lexeme::Kind::Float:
        return number<double>();
      case Lexeme::Kind::String: {
        std::string text;
        while (peek().kind == Lexeme::Kind::String) text += take();
        return literal(Value::text(text));
      }
      case Lexeme::Kind::Name:
        if (accept("true") || accept("True")) return literal(true);
        if (accept("false") || accept("False")) return literal(false);
        if (accept("none") || accept("None")) return literal(None());
        return make(Kind::Name, take());
      default:
        return brackets();
    }
  }

  Node brackets() {
    Node node = make(Kind::Tuple, "");
    if (accept("(")) {
      if (!at(")")) node = tuple(&Parser::expression);
      expect(")");
    } else if (accept("[")) {
      node.kind = Kind::List;
      until("]", [&] { adopt(node, expression()); });
    } else if (accept("{")) {
      node.kind = Kind::Dict;
      until("}", [&] {
        adopt(node, expression());
        expect(":");
        adopt(node, expression());
      });
    } else {
      expected("an expression");
    }
    return node;
  }

  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  int depth_ = 0;
  bool in_loop_ = false;
};

}  // namespace

Node parse(std::string_view source) { return Parser(lex(source)).run(); }

}  // namespace gannet::jinja
