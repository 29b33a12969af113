#include "app/terminal/drawing/markdown.h"

#include <algorithm>
#include <utility>

#include "app/terminal/drawing/inline_marks.h"

namespace gannet::app {
namespace {

constexpr size_t code_indent = 4;
constexpr int widest_rule = 80;

size_t leading(std::string_view text, std::string_view characters) {
  return std::min(text.find_first_not_of(characters), text.size());
}

bool is_rule(std::string_view text) {
  return !text.empty() && leading(text, "-*_") > 0 && std::ranges::count(text, text[0]) >= 3 &&
         leading(text, std::string{text[0], ' '}) == text.size();
}

Rows rule(std::string_view label, int width) {
  Glyphs row = to_glyphs(label.empty() ? "" : "── " + std::string(label) + " ", Style::Dim);
  return wrap(row += repeated("─", std::min(width, widest_rule) - cells_of(row), Style::Dim),
              width);
}

// What stands before a line's words: its indent, and the marks of quotes and of a list's item.
struct Margin {
  Glyphs first, hanging;
  bool has_item = false;

  // Takes it off the start of `text`.
  explicit Margin(std::string_view& text) {
    while (take_mark(text)) {
    }
  }

  bool take_mark(std::string_view& text) {
    const auto take = [&](size_t bytes, const Glyphs& shown, bool is_repeated = false) {
      text.remove_prefix(bytes);
      first += shown;
      hanging += is_repeated ? shown : repeated(" ", cells_of(shown));
      return true;
    };
    if (text.starts_with(' ')) return take(1, to_glyphs(" "));
    if (has_item || is_rule(text)) return false;
    if (text.starts_with("> ") || text.starts_with(">>") || text == ">") {
      return take(text.starts_with("> ") ? 2 : 1, to_glyphs("│ ", Style::Dim), true);
    }
    const size_t digits = leading(text, "0123456789");
    const std::string_view mark = text.substr(digits, 2);
    has_item = digits == 0 ? mark == "- " || mark == "* " || mark == "+ "
                           : digits < 5 && (mark == ". " || mark == ") ");
    // A plus stays, since it may be a sign or start a line of a diff.
    const bool is_bullet = digits == 0 && mark != "+ ";
    return has_item && take(digits + 2, to_glyphs(is_bullet ? "• " : text.substr(0, digits + 2)));
  }
};

}  // namespace

Rows MarkdownLayout::add(std::string_view line, int width) {
  if (code_) {
    if (!code_->fence.is_closed_by(line)) {
      return {code_->highlighter.highlight(code_->fence.code_of(line))};
    }
    code_.reset();
    return rule("", width);
  }
  const bool has_bar = line.find('|') != line.npos;
  if (has_bar && table_) {
    table_->add(without_tabs(line));
    return {};
  }
  if (has_bar && header_ && (table_ = MarkdownTable::open(without_tabs(*header_), line))) {
    header_.reset();
    return {};
  }
  Rows rows = finish(width);
  if (const std::optional<Fence> fence = Fence::read(line)) {
    code_ = {*fence, Highlighter(fence->language)};
    return rows += rule(fence->language, width);
  }
  if (!has_bar) return rows += add_prose(line, width);
  header_ = line;
  return rows;
}

Rows MarkdownLayout::finish(int width) {
  if (const auto table = std::exchange(table_, std::nullopt)) return table->lay_out(width);
  if (const auto line = std::exchange(header_, std::nullopt)) return add_prose(*line, width);
  return {};
}

Rows MarkdownLayout::add_prose(std::string_view line, int width) {
  const std::string spaced = without_tabs(line);
  std::string_view text = spaced;
  const size_t indent = leading(text, " ");
  if (indent == text.size()) return Rows(1);
  if (indent >= code_indent && !in_list_) return {to_glyphs(line)};
  const Margin margin(text);
  in_list_ = margin.has_item || (in_list_ && indent > 0);
  if (is_rule(text)) return rule("", width);

  Style style = Style::Plain;
  if (const size_t level = leading(text, "#");
      level >= 1 && level <= 6 && text.substr(level).starts_with(' ')) {
    style = level <= 2 ? Style::Bold | Style::Underlined : Style::Bold | Style::Magenta;
    text.remove_prefix(level + 1);
  }
  return wrap_within(margin.first, margin.hanging, read_inline_marks(text, style), width);
}

}  // namespace gannet::app
