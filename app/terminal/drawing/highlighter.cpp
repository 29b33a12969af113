#include "app/terminal/drawing/highlighter.h"

#include <algorithm>
#include <cctype>

#include "engine/text/utf8.h"

namespace gannet::app {

// Each list has a space before and after every word.
struct Highlighter::Language {
  std::string_view names;
  std::string_view line_comment;
  bool has_block_comments;
  std::string_view quotes;
  std::string_view keywords;
  bool ignores_case = false;
};

namespace {

constexpr Highlighter::Language languages[] = {
    {" python py python3 ", "#", false, "\"'",
     " False None True and as assert async await break class continue def del elif else except "
     "finally for from global if import in is lambda nonlocal not or pass raise return try while "
     "with yield "},
    {" c cpp c++ cc h hpp cuda glsl java kotlin cs csharp c# swift ", "//", true, "\"'",
     " abstract auto bool boolean break case catch char class const constexpr continue default "
     "define delete do double else enum extends false final float for fun func if implements "
     "import include int interface let long namespace new null nullptr override private protected "
     "public return short sizeof static struct switch template this throw true try typedef "
     "typename unsigned using val var virtual void while "},
    {" javascript js jsx typescript ts tsx json jsonc ", "//", true, "\"'`",
     " async await break case catch class const continue default else export extends false "
     "finally for from function if import in instanceof interface let new null of return static "
     "switch this throw true try type typeof undefined var while yield "},
    {" rust rs ", "//", true, "\"",
     " as async await break const continue dyn else enum false fn for if impl in let loop match "
     "mod move mut pub ref return self Self static struct trait true type unsafe use where while "},
    {" go golang ", "//", true, "\"'`",
     " break case chan const continue default defer else false for func go if import interface "
     "map nil package range return select struct switch true type var "},
    {" sh bash zsh shell ", "#", false, "\"'",
     " case do done elif else esac export fi for function if in local return then until while "},
    {" ruby rb ", "#", false, "\"'",
     " begin class def do else elsif end false if module nil require rescue return self true "
     "unless when while yield "},
    {" yaml yml toml ini ", "#", false, "\"", " false null true "},
    {" sql ", "--", true, "'",
     " and as asc between by create delete desc distinct from group having in inner insert into "
     "is join key left like limit not null on or order primary select set table union update "
     "values where with ",
     true},
};

bool has_word(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != list.npos;
}

bool is_in_word(unsigned char byte) { return byte >= 0x80 || byte == '_' || std::isalnum(byte); }

}  // namespace

Highlighter::Highlighter(std::string_view language) {
  for (const Language& known : languages) {
    if (has_word(known.names, utf8::without_case(language))) language_ = &known;
  }
}

Glyphs Highlighter::highlight(std::string_view line) {
  if (language_ == nullptr) return to_glyphs(line);
  Glyphs glyphs;
  for (size_t at = 0; at < line.size();) {
    const Token token = next(line.substr(at), at == 0 ? ' ' : line[at - 1]);
    glyphs += to_glyphs(line.substr(at, token.size), token.style);
    at += token.size;
  }
  if (closer_ == "\"" || closer_ == "'") closer_.clear();  // These end with their line.
  return glyphs;
}

Highlighter::Token Highlighter::next(std::string_view rest, char previous) {
  if (!closer_.empty()) return up_to_closer(rest, 0);
  // In a shell, $# starts no comment.
  if (rest.starts_with(language_->line_comment) && (rest[0] != '#' || previous == ' ')) {
    return {rest.size(), Style::Dim};
  }
  if (language_->has_block_comments && rest.starts_with("/*")) {
    closer_ = "*/";
    return up_to_closer(rest, 2);
  }
  if (language_->quotes.find(rest[0]) != std::string_view::npos) {
    closer_.assign(rest.starts_with(std::string(3, rest[0])) ? 3 : 1, rest[0]);
    return up_to_closer(rest, closer_.size());
  }
  const std::string word(rest.begin(), std::ranges::find_if_not(rest, is_in_word));
  if (word.empty()) return {1, Style::Plain};
  if (word[0] >= '0' && word[0] <= '9') return {word.size(), Style::Cyan};
  const bool is_keyword =
      previous != '.' &&
      has_word(language_->keywords, language_->ignores_case ? utf8::without_case(word) : word);
  return {word.size(), is_keyword ? Style::Magenta : Style::Plain};
}

Highlighter::Token Highlighter::up_to_closer(std::string_view rest, size_t start) {
  const bool is_comment = closer_ == "*/";
  Token token{rest.size(), is_comment ? Style::Dim : Style::Green};
  for (size_t at = start; at < rest.size(); at += rest[at] == '\\' && !is_comment ? 2 : 1) {
    if (!rest.substr(at).starts_with(closer_)) continue;
    token.size = at + closer_.size();
    closer_.clear();
    break;
  }
  return token;
}

}  // namespace gannet::app
