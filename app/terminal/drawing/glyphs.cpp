#include "app/terminal/drawing/glyphs.h"

#include <utf8proc.h>

#include <algorithm>

#include "engine/text/utf8.h"

namespace gannet::app {
namespace {

constexpr int32_t as_emoji = 0xFE0F;  // Most terminals give the character before it two cells.

bool is_gap(const Glyph& glyph) { return glyph.bytes == " " || glyph.bytes == "\n"; }

// Korean is wide too, but has spaces between its words.
bool stands_alone(const Glyph& glyph) {
  const int32_t code = utf8::decode(glyph.bytes, 0).code;
  return glyph.cells > 1 && !(code >= 0xAC00 && code <= 0xD7AF);
}

// Punctuation stays with the character that it belongs to.
bool may_part(const Glyph& before, const Glyph& after) {
  if (is_gap(before) || is_gap(after)) return true;
  if (!stands_alone(before) && !stands_alone(after)) return false;
  const auto left = utf8proc_category(utf8::decode(before.bytes, 0).code);
  const auto right = utf8proc_category(utf8::decode(after.bytes, 0).code);
  return left != UTF8PROC_CATEGORY_PS && left != UTF8PROC_CATEGORY_PI &&
         right != UTF8PROC_CATEGORY_PE && right != UTF8PROC_CATEGORY_PF &&
         right != UTF8PROC_CATEGORY_PO;
}

struct Word {
  size_t end;
  int cells = 0;
};

// A gap is a word of its own.
Word word_at(const Glyphs& text, size_t start) {
  Word word{start};
  do {
    word.cells += text[word.end++].cells;
  } while (word.end < text.size() && !may_part(text[word.end - 1], text[word.end]));
  return word;
}

}  // namespace

Glyphs to_glyphs(std::string_view text, Style style) {
  Glyphs glyphs;
  int32_t previous = 0, state = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = utf8::decode(text, at);
    if (at == 0 || utf8proc_grapheme_break_stateful(previous, code, &state)) {
      glyphs.push_back({"", 0, style});
    }
    Glyph& glyph = glyphs.back();
    glyph.bytes += text.substr(at, size);
    glyph.cells += code == as_emoji && glyph.cells == 1 ? 1 : utf8proc_charwidth(code);
    previous = code;
    at += size;
  }
  return glyphs;
}

std::string without_tabs(std::string_view text) {
  std::string spaced;
  for (const char byte : text) byte == '\t' ? spaced.append(4, ' ') : spaced += byte;
  return spaced;
}

Glyphs repeated(std::string_view character, int count, Style style) {
  Glyphs glyphs(std::max(count, 0), {std::string(character), 1, style});
  return glyphs;
}

int cells_of(const Glyphs& glyphs) {
  int cells = 0;
  for (const Glyph& glyph : glyphs) cells += glyph.cells;
  return cells;
}

Rows wrap(const Glyphs& text, int width) {
  Rows rows(1);
  int column = 0;
  const auto end_row = [&] {
    while (!rows.back().empty() && is_gap(rows.back().back())) rows.back().pop_back();
    rows.emplace_back();
    column = 0;
  };
  for (size_t at = 0; at < text.size();) {
    const Word word = word_at(text, at);
    const bool would_fit_alone = word.cells <= width && !is_gap(text[at]);
    if (text[at].bytes == "\n" || (would_fit_alone && column + word.cells > width)) end_row();
    for (; at < word.end; ++at) {
      const bool overflows = column > 0 && column + text[at].cells > width;
      if (text[at].bytes == "\n" || (overflows && is_gap(text[at]))) continue;
      if (overflows) end_row();
      rows.back().push_back(text[at]);
      column += text[at].cells;
    }
  }
  return rows;
}

int widest_word(const Glyphs& text) {
  int widest = 0;
  for (size_t at = 0; at < text.size();) {
    const Word word = word_at(text, at);
    widest = std::max(widest, word.cells);
    at = word.end;
  }
  return widest;
}

Rows wrap_within(const Glyphs& first, const Glyphs& hanging, const Glyphs& text, int width) {
  if (cells_of(first) > width / 2) {  // So deep a margin would leave no room for words.
    Glyphs all = first;
    return wrap(all += text, width);
  }
  Rows rows = wrap(text, width - cells_of(first));
  for (Glyphs& row : rows) {
    const Glyphs& margin = &row == rows.data() ? first : hanging;
    row.insert(row.begin(), margin.begin(), margin.end());
  }
  return rows;
}

Rows fill_rows(const Glyphs& text, int width) {
  Rows rows(1);
  int column = 0;
  for (const Glyph& glyph : text) {
    const Glyphs shown = glyph.bytes == "\t"
                             ? repeated(" ", std::min(tab_stop - column % tab_stop, width - column))
                             : Glyphs{glyph};
    if (column > 0 && column + cells_of(shown) > width) {
      rows.emplace_back();
      column = 0;
    }
    rows.back() += shown;
    column += cells_of(shown);
  }
  return rows;
}

Rows typed_rows(std::string_view prompt, std::string_view message, int width) {
  const Glyphs margin = to_glyphs(prompt);
  return wrap_within(margin, repeated(" ", cells_of(margin)),
                     to_glyphs(without_tabs(printable(message))), width);
}

void print_rows(const Rows& rows, Style style, Stream stream) {
  std::string bytes;
  for (const Glyphs& row : rows) {
    std::string text;
    for (const Glyph& glyph : row) text += glyph.bytes;
    bytes += styled(text, style, stream) + "\n";
  }
  clear_status();
  write_bytes(stream, bytes);
}

}  // namespace gannet::app
