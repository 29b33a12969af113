#include "app/terminal/line_view.h"

#include <algorithm>
#include <climits>
#include <vector>

#include "app/terminal/drawing/glyphs.h"
#include "engine/text/utf8.h"

namespace gannet::app {
namespace {

struct Place {
  size_t offset;
  int row, column;
};

struct Picture {
  std::vector<Place> places;  // Of each character, and of the text's end.
  std::string bytes;
  int rows_above = 0;  // The cursor.
  int rows_below = 0;
  int column = 0;
};

// The terminal wraps each full row itself, so that it can reflow and copy the text as one line.
Picture lay_out(std::string_view text, size_t cursor, int most_rows) {
  const int width = terminal_width(Stream::Out);
  std::vector<std::string> rows(1);
  int column = 0, cursor_row = 0;
  Picture picture;
  const auto end_row = [&](const std::string& bytes) {
    rows.back() += bytes;
    rows.emplace_back();
    column = 0;
  };
  const auto wrap = [&] { end_row(std::string(std::max(0, width - column), ' ') + " \r"); };

  for (size_t at = 0; at <= text.size();) {
    const size_t size = at < text.size() ? utf8::decode(text, at).size : 1;
    std::string shown = printable(text.substr(at, size));
    if (shown == "\t") shown.assign(std::min(tab_stop - column % tab_stop, width - column), ' ');
    const int cells = display_width(shown);
    if (column + cells > width) wrap();
    picture.places.push_back({at, int(rows.size()) - 1, column});
    if (at == cursor) {
      cursor_row = int(rows.size()) - 1;
      picture.column = column;
    }
    if (shown == "\n") {
      end_row("\r\n");
    } else {
      rows.back() += shown;
      column += cells;
      if (column >= width) wrap();
    }
    at += size;
  }

  // The last row shown is the text's own or an empty one, so that nothing follows its end.
  const int last = std::min(int(rows.size()) - 1, std::max(cursor_row + 1, most_rows - 1));
  const int first = std::max(0, last - (most_rows - 1));
  if (last + 1 < int(rows.size())) rows[last].clear();
  for (int row = first; row <= last; ++row) picture.bytes += rows[row];
  picture.rows_above = cursor_row - first;
  picture.rows_below = last - cursor_row;
  return picture;
}

int window_rows() { return std::max(2, terminal_height(Stream::Out)); }

}  // namespace

std::optional<size_t> offset_in_other_row(std::string_view text, size_t cursor, int rows_down) {
  const Picture picture = lay_out(text, cursor, INT_MAX);
  std::optional<size_t> offset;
  for (const Place& place : picture.places) {
    if (place.row == picture.rows_above + rows_down && place.column <= picture.column) {
      offset = place.offset;
    }
  }
  return offset;
}

void LineView::finish(std::string_view prompt, std::string_view text) {
  write_bytes(Stream::Out, erase_rows(lay_out(text_, cursor_, window_rows()).rows_above));
  print_rows(typed_rows(prompt, text, terminal_width(Stream::Out)), Style::Bold, Stream::Out);
  forget();
}

void LineView::draw(std::string text, size_t cursor) {
  if (text == text_ && cursor == cursor_) return;
  // The old picture is laid out again because the window may have changed its width.
  const Picture old = lay_out(text_, cursor_, window_rows());
  const Picture fresh = lay_out(text, cursor, window_rows());
  std::string bytes = cursor_ == text_.size() && fresh.bytes.starts_with(old.bytes)
                          ? fresh.bytes.substr(old.bytes.size())
                          : erase_rows(old.rows_above) + fresh.bytes;
  if (cursor < text.size()) bytes += move_cursor(fresh.rows_below, fresh.column);
  write_bytes(Stream::Out, bytes);
  text_ = std::move(text);
  cursor_ = cursor;
}

}  // namespace gannet::app
