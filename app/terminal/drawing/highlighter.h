#pragma once

#include "app/terminal/drawing/glyphs.h"

namespace gannet::app {

// Colours the keywords, strings, numbers and comments of code, a line at a time. The libraries for
// this are under the GPL, or need Qt or a parser for each language.
class Highlighter {
 public:
  struct Language;

  explicit Highlighter(
      std::string_view language);  // As a fence names it. An unknown one stays plain.

  Glyphs highlight(std::string_view line);

 private:
  struct Token {
    size_t size;
    Style style;
  };

  Token next(std::string_view rest, char previous);
  Token up_to_closer(std::string_view rest, size_t start);

  const Language* language_ = nullptr;
  std::string closer_;  // Of the comment or string that is open.
};

}  // namespace gannet::app
