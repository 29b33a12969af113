#include "engine/text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "engine/text/jinja/strings.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::jinja {
namespace {

using Kind = Lexeme::Kind;
constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

// Jinja reads every kind of line end as \n, and drops the last.
std::string normalise_lines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      size_t tag = rest_.find('{');
      while (tag != kNowhere && at(tag + 1) != '{' && at(tag + 1) != '%' && at(tag + 1) != '#') {
        tag = rest_.find('{', tag + 1);
      }
      read_text(tag);
      if (rest_.starts_with("{#")) {
        skip_comment();
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    emit(Kind::End, "");
    return std::move(lexemes_);
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const { fail("line {}: {}", line_, cause); }
  char at(size_t i) const { return i < rest_.size() ? rest_[i] : '\0'; }
  void emit(Kind kind, std::string_view text) {
    lexemes_.push_back({kind, std::string(text), line_});
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += int(std::ranges::count(taken, '\n'));
    if (!taken.empty()) starts_line_ = taken.back() == '\n';
    return taken;
  }

  void skip_spaces() { take(rest_.size() - strip_spaces(rest_, Ends::Left).size()); }

  void read_text(size_t tag) {
    std::string_view text = rest_.substr(0, tag);
    if (tag != kNowhere && at(tag + 2) == '-') {
      text = strip_spaces(text, Ends::Right);
    } else if (tag != kNowhere && at(tag + 1) != '{' && at(tag + 2) != '+') {
      const size_t line = text.rfind('\n') + 1;
      if ((line > 0 || starts_line_) && strip_spaces(text.substr(line), Ends::Left).empty()) {
        text = text.substr(0, line);
      }
    }
    if (!text.empty()) emit(Kind::Text, text);
    take(tag);
  }

  void take_opening() { take(at(2) == '-' || at(2) == '+' ? 3 : 2); }

  // Takes `mark`, if it is next, with the white space that it trims.
  bool take_closing(std::string_view mark) {
    const char control = at(0) == '-' || (at(0) == '+' && mark != "}}") ? at(0) : '\0';
    if (!rest_.substr(control ? 1 : 0).starts_with(mark)) return false;
    take(control ? 3 : 2);
    if (control == '-') skip_spaces();
    if (!control && mark != "}}" && at(0) == '\n') take(1);
    return true;
  }

  void skip_comment() {
    take_opening();
    if (rest_.find("#}") == kNowhere) refuse("a comment is not closed");
    while (!take_closing("#}")) take(1);
  }

  void read_tag() {
    const std::string_view closing = at(1) == '{' ? "}}" : "%}";
    emit(Kind::Sign, rest_.substr(0, 2));
    take_opening();
    int braces = 0;  // Inside a mapping, }} closes no tag.
    for (skip_spaces(); braces > 0 || !take_closing(closing); skip_spaces()) {
      if (rest_.empty()) refuse("a tag is not closed");
      braces += int(at(0) == '{') - int(at(0) == '}');
      read_lexeme();
    }
    emit(Kind::Sign, closing);
  }

  void read_lexeme() {
    if (at(0) == '"' || at(0) == '\'') return read_string();
    if (is_digit(at(0))) return read_number();
    if (is_name_part(at(0))) {
      return emit(Kind::Name, take(std::ranges::find_if_not(rest_, is_name_part) - rest_.begin()));
    }
    for (const std::string_view sign : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (rest_.starts_with(sign)) return emit(Kind::Sign, take(2));
    }
    emit(Kind::Sign, take(utf8::decode(rest_, 0).size));  // The parser refuses a stray one.
  }

  void read_number() {
    const auto digits_end = [&](size_t i) {
      while (is_digit(at(i)) || (at(i) == '_' && is_digit(at(i + 1)))) ++i;
      return i;
    };
    const size_t whole = digits_end(0);
    size_t end = whole;
    if (lexemes_.back().text != ".") {  // a.0.1 indexes twice.
      if (at(end) == '.' && is_digit(at(end + 1))) end = digits_end(end + 1);
      const size_t exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
      if ((at(end) == 'e' || at(end) == 'E') && is_digit(at(exponent))) end = digits_end(exponent);
    }
    emit(end == whole ? Kind::Integer : Kind::Float, take(end));
    std::erase(lexemes_.back().text, '_');
  }

  void read_string() {
    const char quote = take(1).front();
    std::string text;
    while (at(0) != quote) {
      if (rest_.empty()) refuse("a string is not closed");
      const std::string_view next = take(1);
      text += next == "\\" ? read_escape() : std::string(next);
    }
    take(1);
    emit(Kind::String, text);
  }

  // Python's escapes. An unknown one keeps its backslash.
  std::string read_escape() {
    const char letter = at(0);
    if (const size_t i = std::string_view("abfnrtv\\'\"\n").find(letter); i != kNowhere) {
      take(1);
      return std::string(std::string_view("\a\b\f\n\r\t\v\\'\"").substr(i, 1));
    }
    const size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (hex_digits == 0 && (letter < '0' || letter > '7')) return "\\";
    if (hex_digits > 0) take(1);
    const std::string_view digits = rest_.substr(0, hex_digits > 0 ? hex_digits : 3);
    uint32_t code = UINT32_MAX;
    const char* end =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits ? 16 : 8)
            .ptr;
    if (take(size_t(end - digits.data())).size() < hex_digits || code > utf8::kLastCode) {
      refuse("a string has a malformed escape");
    }
    return utf8::encode(int32_t(code));
  }

  std::string_view rest_;
  int line_ = 1;
  bool starts_line_ = true;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) { return Lexer(normalise_lines(source)).run(); }

}  // namespace gannet::jinja
