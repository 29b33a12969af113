#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::grammar {

// A position in a grammar or a regular expression that is being read.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  std::string_view rest() const { return text_.substr(at_); }
  bool done() const { return at_ == text_.size(); }
  bool at_any(std::string_view bytes) const {
    return !done() && bytes.find(text_[at_]) != std::string_view::npos;
  }
  ptrdiff_t line() const { return 1 + std::ranges::count(text_.substr(0, at_), '\n'); }

  std::string_view take(size_t count) {
    const std::string_view taken = text_.substr(at_, count);
    at_ += taken.size();
    return taken;
  }
  std::string_view take_all(std::string_view bytes) {
    return take(rest().find_first_not_of(bytes));
  }

  bool accept(std::string_view word) {
    if (!rest().starts_with(word)) return false;
    at_ += word.size();
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) expected(word);
  }
  [[noreturn]] void expected(std::string_view what) const {
    if (done()) fail("expected {}, but it ends", what);
    fail("expected {}, but found {:?}", what, rest().substr(0, utf8::decode(text_, at_).size));
  }

  int32_t take_character() {
    if (done() || utf8::decode(text_, at_).code == utf8::kInvalid) expected("a UTF-8 character");
    const utf8::Character character = utf8::decode(text_, at_);
    at_ += character.size;
    return character.code;
  }

  // What follows a backslash in both languages: n, r, t, xHH, uHHHH, UHHHHHHHH, or a sign.
  int32_t take_escape() {
    if (accept("n")) return '\n';
    if (accept("r")) return '\r';
    if (accept("t")) return '\t';
    if (at_any(R"( !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)")) return take_character();
    const size_t count = accept("x") ? 2 : accept("u") ? 4 : accept("U") ? 8 : 0;
    if (count == 0) fail("the escape \\{} is not supported", printable_next());
    const std::string_view digits = take(count);
    uint32_t code = UINT32_MAX;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if (size_t(end - digits.data()) != count || code > utf8::kLastCode) {
      fail("{:?} is not a character's code in {} hex digits", digits, count);
    }
    return int32_t(code);
  }

 private:
  char printable_next() const { return !done() && text_[at_] > ' ' ? text_[at_] : '?'; }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace gannet::grammar
