#pragma once

#include "app/terminal/drawing/fences.h"
#include "app/terminal/drawing/highlighter.h"
#include "app/terminal/drawing/markdown_table.h"

namespace gannet::app {

// Lays Markdown out a line at a time, so that what has been drawn never changes. Unlike CommonMark
// it keeps each line's end and indent, since models also write poems, and code with no fence.
class MarkdownLayout {
 public:
  // Returns the rows that are now final. `line` is printable(), and has no newline. A row of code
  // may be wider than `width`: the terminal then wraps it, and still copies it as one line.
  Rows add(std::string_view line, int width);
  Rows finish(int width);  // Those that waited for the next line, as a table's do.

  bool in_code() const { return code_.has_value(); }

 private:
  struct Code {
    Fence fence;
    Highlighter highlighter;
  };

  Rows add_prose(std::string_view line, int width);

  std::optional<Code> code_;
  std::optional<std::string> header_;  // A line with a bar in it, which may start a table.
  std::optional<MarkdownTable> table_;
  bool in_list_ = false;
};

}  // namespace gannet::app
