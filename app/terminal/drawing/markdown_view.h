#pragma once

#include "app/terminal/drawing/markdown.h"
#include "kernels/base/stopwatch.h"

namespace gannet::app {

// Draws Markdown on a terminal as it arrives, from the start of a row. Rows that may still change
// are drawn again, and never more of them than the window holds, as those above it cannot be
// reached. So the final screen is the same however the text was divided.
class MarkdownView {
 public:
  explicit MarkdownView(Stream stream, Style base = Style::Plain) : stream_(stream), base_(base) {}

  void add(std::string_view text) { undrawn_ += text; }
  void draw();
  void draw_if_cheap();  // Unless drawing has lately taken over a hundredth of the time.
  void finish();         // It leaves the cursor at the start of a row.

 private:
  Rows take_whole_lines(int width);
  void replace_unsettled(const Rows& final_rows, Rows unsettled, int width);
  std::string bytes_of(const Glyphs& row, size_t start) const;

  const Stream stream_;
  const Style base_;
  MarkdownLayout layout_;
  std::string undrawn_;       // From the start of the line that is being written.
  Rows unsettled_ = Rows(1);  // On the screen, and not yet final. The cursor ends the last.
  Stopwatch since_drawing_;
  double allowance_ = 0;  // The seconds that drawing may take.
};

}  // namespace gannet::app
