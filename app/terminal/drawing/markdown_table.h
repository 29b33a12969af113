#pragma once

#include <optional>

#include "app/terminal/drawing/glyphs.h"

namespace gannet::app {

class MarkdownTable {
 public:
  // None unless `rule` is a line such as |---|--:|.
  static std::optional<MarkdownTable> open(std::string_view header, std::string_view rule);

  void add(std::string_view line) { add(line, Style::Plain); }
  // In aligned columns, whose cells wrap. If even their words do not fit side by side, each row
  // becomes a list of its cells, after their headings.
  Rows lay_out(int width) const;

 private:
  enum class Align { Left, Centre, Right };
  using Cells = std::vector<Glyphs>;

  void add(std::string_view line, Style style);
  std::optional<std::vector<int>> column_widths(int width) const;
  Rows side_by_side(const Cells& cells, const std::vector<int>& widths) const;
  Rows as_lists(int width) const;

  std::vector<Align> aligns_;  // Of each column.
  std::vector<Cells> rows_;    // The headings first. A row may lack its last cells.
};

}  // namespace gannet::app
