// Text as it stands on a screen.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/terminal/output.h"

namespace gannet::app {

// What a reader takes for one character, such as a letter with its accents, or a joined emoji.
struct Glyph {
  std::string bytes;
  int cells;  // Its width.
  Style style;

  bool operator==(const Glyph&) const = default;
};

using Glyphs = std::vector<Glyph>;
using Rows = std::vector<Glyphs>;

// `text` must be printable().
Glyphs to_glyphs(std::string_view text, Style style = Style::Plain);
std::string without_tabs(std::string_view text);  // Each becomes four spaces.
Glyphs repeated(std::string_view character, int count, Style style = Style::Plain);
int cells_of(const Glyphs& glyphs);

template <typename Element>
std::vector<Element>& operator+=(std::vector<Element>& start, const std::vector<Element>& end) {
  start.insert(start.end(), end.begin(), end.end());
  return start;
}

// Breaks text at newlines, at spaces and between Chinese or Japanese characters, into at least one
// row. Only a word that is wider than a row is cut.
Rows wrap(const Glyphs& text, int width);
int widest_word(const Glyphs& text);
// Likewise, with `first` before the first row and `hanging`, which is as wide, before the others.
Rows wrap_within(const Glyphs& first, const Glyphs& hanging, const Glyphs& text, int width);
// Breaks text wherever a row is full, as a terminal does. Tabs become spaces.
Rows fill_rows(const Glyphs& text, int width);

Rows typed_rows(std::string_view prompt, std::string_view message, int width);  // Once it is sent.
void print_rows(const Rows& rows, Style style, Stream stream);  // All in that one style.

}  // namespace gannet::app
