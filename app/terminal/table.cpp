#include "app/terminal/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/terminal/output.h"

namespace gannet::app {
namespace {

std::string as_cell(std::string_view text) {
  std::string cell;
  for (const char c : printable(text)) {
    if (c == '|') cell += '\\';
    cell += c == '\n' || c == '\t' ? ' ' : c;
  }
  return cell;
}

}  // namespace

std::string format_bytes(double bytes) {
  constexpr double mebibyte = 1 << 20, gibibyte = 1 << 30;
  return bytes < gibibyte ? fmt::format("{:.2f} MiB", bytes / mebibyte)
                          : fmt::format("{:.2f} GiB", bytes / gibibyte);
}

std::string format_count(double count) {
  return count < 1e9 ? fmt::format("{:.2f} M", count / 1e6) : fmt::format("{:.2f} B", count / 1e9);
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (Column& column : columns_) {
    column.width = std::max({column.width, display_width(column.title), 2});
  }
}

void Table::add(Row row) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    columns_[i].width = std::max(columns_[i].width, display_width(as_cell(row.at(i))));
  }
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::string text = header();
  for (const Row& row : rows_) text += line(row);
  return text;
}

std::string Table::header() const {
  Row titles, rules;
  for (const Column& column : columns_) {
    titles.push_back(column.title);
    rules.push_back(std::string(column.width - 1, '-') +
                    (column.align == Align::Right ? ':' : '-'));
  }
  return line(titles) + line(rules);
}

std::string Table::line(const Row& row) const {
  std::string text = "|";
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string cell = as_cell(row.at(i));
    const std::string padding(std::max(0, columns_[i].width - display_width(cell)), ' ');
    text +=
        fmt::format(" {} |", columns_[i].align == Align::Left ? cell + padding : padding + cell);
  }
  return text + "\n";
}

}  // namespace gannet::app
