#pragma once

#include <string>
#include <vector>

namespace gannet::app {

std::string format_bytes(double bytes);  // "4.36 GiB", "138.10 MiB".
std::string format_count(double count);  // "7.62 B", "134.52 M".

// A Markdown table whose columns also line up as plain text.
class Table {
 public:
  enum class Align { Left, Right };
  struct Column {
    std::string title;
    Align align = Align::Left;
    int width = 0;  // The least.
  };
  using Row = std::vector<std::string>;

  explicit Table(std::vector<Column> columns);

  void add(Row row);         // Widens the columns to fit it.
  std::string text() const;  // The header and the rows added.

  // For a table that is printed a row at a time.
  std::string header() const;
  std::string line(const Row& row) const;

 private:
  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace gannet::app
