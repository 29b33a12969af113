#include "app/terminal/drawing/markdown_table.h"

#include <algorithm>
#include <numeric>

#include "app/terminal/drawing/inline_marks.h"

namespace gannet::app {
namespace {

constexpr int divider_cells = 3;

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

// A bar within code, or after a backslash, is text.
std::vector<std::string> cells_in(std::string_view line) {
  std::vector<std::string> cells(1);
  bool in_code = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '`') in_code = !in_code && line.find('`', at + 1) != line.npos;
    if (line.substr(at).starts_with("\\|")) {
      cells.back() += line[++at];
    } else if (line[at] == '|' && !in_code) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  for (std::string& cell : cells) cell = trimmed(std::move(cell));
  if (cells.back().empty()) cells.pop_back();
  if (!cells.empty() && cells.front().empty()) cells.erase(cells.begin());
  return cells;
}

// A cell has no other way than <br> to hold several lines.
Glyphs read_cell(std::string_view cell, Style style) {
  constexpr std::string_view line_break = "<br>";
  Glyphs glyphs;
  for (size_t at = 0; (at = cell.find(line_break)) != cell.npos;) {
    (glyphs += read_inline_marks(cell.substr(0, at), style)) += to_glyphs("\n");
    cell.remove_prefix(at + line_break.size());
  }
  return glyphs += read_inline_marks(cell, style);
}

Glyphs rule_across(const std::vector<int>& widths) {
  Glyphs rule;
  for (const int width : widths) {
    if (!rule.empty()) rule += to_glyphs("─┼─", Style::Dim);
    rule += repeated("─", width, Style::Dim);
  }
  return rule;
}

}  // namespace

std::optional<MarkdownTable> MarkdownTable::open(std::string_view header, std::string_view rule) {
  if (rule.find_first_not_of("|-: ") != rule.npos || rule.find('-') == rule.npos) return {};
  MarkdownTable table;
  for (const std::string& cell : cells_in(rule)) {
    table.aligns_.push_back(!cell.ends_with(':')    ? Align::Left
                            : cell.starts_with(':') ? Align::Centre
                                                    : Align::Right);
  }
  table.add(header, Style::Bold);
  return table;
}

void MarkdownTable::add(std::string_view line, Style style) {
  Cells& row = rows_.emplace_back();
  for (const std::string& cell : cells_in(line)) row.push_back(read_cell(cell, style));
  if (row.size() > aligns_.size()) aligns_.resize(row.size(), Align::Left);
}

// Each column starts as wide as its widest word, and they then grow in turn, the narrowest first.
std::optional<std::vector<int>> MarkdownTable::column_widths(int width) const {
  const size_t columns = aligns_.size();
  std::vector<int> widths(columns, 1), wanted(columns, 1);
  for (const Cells& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], widest_word(row[i]));
      for (const Glyphs& part : wrap(row[i], width))
        wanted[i] = std::max(wanted[i], cells_of(part));
    }
  }
  int room = width - divider_cells * int(columns - 1) - std::reduce(widths.begin(), widths.end());
  if (room < 0) return std::nullopt;
  for (int level = 1; level <= width; ++level) {
    for (size_t i = 0; i < columns; ++i) {
      if (room == 0 || widths[i] >= std::min(level, wanted[i])) continue;
      ++widths[i];
      --room;
    }
  }
  return widths;
}

Rows MarkdownTable::side_by_side(const Cells& cells, const std::vector<int>& widths) const {
  std::vector<Rows> wrapped(widths.size());
  size_t height = 1;
  for (size_t i = 0; i < cells.size(); ++i) {
    wrapped[i] = wrap(cells[i], widths[i]);
    height = std::max(height, wrapped[i].size());
  }
  Rows rows(height);
  for (size_t i = 0; i < widths.size(); ++i) {
    wrapped[i].resize(height);
    for (size_t row = 0; row < height; ++row) {
      const int spare = widths[i] - cells_of(wrapped[i][row]);
      const int before = spare * int(aligns_[i]) / 2;
      if (i > 0) rows[row] += to_glyphs(" │ ", Style::Dim);
      (rows[row] += repeated(" ", before)) += wrapped[i][row];
      if (i + 1 < widths.size()) rows[row] += repeated(" ", spare - before);
    }
  }
  return rows;
}

Rows MarkdownTable::as_lists(int width) const {
  const Cells& headings = rows_.front();
  Rows rows;
  for (size_t row = rows_.size() > 1 ? 1 : 0; row < rows_.size(); ++row) {
    if (!rows.empty()) rows.emplace_back();
    for (size_t i = 0; i < rows_[row].size(); ++i) {
      Glyphs entry = row > 0 && i < headings.size() ? headings[i] : Glyphs();
      if (!entry.empty()) entry += to_glyphs(": ");
      rows += wrap_within(to_glyphs(i == 0 ? "• " : "  "), to_glyphs("  "), entry += rows_[row][i],
                          width);
    }
  }
  return rows;
}

Rows MarkdownTable::lay_out(int width) const {
  const std::optional<std::vector<int>> widths = column_widths(width);
  if (!widths) return as_lists(width);
  std::vector<Rows> parts;
  parts.reserve(rows_.size());
  for (const Cells& cells : rows_) parts.push_back(side_by_side(cells, *widths));
  const bool wraps =
      std::any_of(parts.begin() + 1, parts.end(), [](const Rows& part) { return part.size() > 1; });
  Rows rows;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i == 1 || (i > 1 && wraps)) rows.push_back(rule_across(*widths));
    rows += parts[i];
  }
  return rows;
}

}  // namespace gannet::app
