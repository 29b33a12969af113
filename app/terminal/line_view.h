#pragma once

#include <optional>
#include <string>

namespace gannet::app {

// Where the cursor comes to in a row above or below its own, if the text has that row.
std::optional<size_t> offset_in_other_row(std::string_view text, size_t cursor, int rows_down);

// Shows the line that is being edited, on stdout, from the start of a row.
class LineView {
 public:
  // `cursor` is an offset in bytes. Text that is taller than the window shows around the cursor.
  void draw(std::string text, size_t cursor);
  // Shows all of the text, in bold and wrapped at words, and leaves it behind.
  void finish(std::string_view prompt, std::string_view text);
  // What was drawn has gone, or other output has followed it.
  void forget() { *this = {}; }

 private:
  std::string text_;
  size_t cursor_ = 0;
};

}  // namespace gannet::app
