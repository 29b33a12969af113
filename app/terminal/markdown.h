#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/terminal/output.h"

namespace gannet::app {

// Styles headings, **bold**, `code` and fenced blocks as they stream. It neither drops nor delays a
// character, so the text on the screen is the reply itself.
class MarkdownStyler {
 public:
  struct Span {
    Style style;
    std::string text;
  };

  std::vector<Span> style(std::string_view text);

 private:
  Style next(char c);
  void end_run(char following);

  char marker_ = 0;  // The mark that is being repeated: one of ` * #.
  int run_ = 0;
  bool run_starts_line_ = false;
  bool line_is_blank_ = true;
  int fence_ = 0;  // The backticks that opened the block, or the inline code.
  int ticks_ = 0;
  bool heading_ = false;
  bool bold_ = false;
};

}  // namespace gannet::app
