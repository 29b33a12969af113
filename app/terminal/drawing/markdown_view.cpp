#include "app/terminal/drawing/markdown_view.h"

#include <algorithm>

#include "app/terminal/drawing/inline_marks.h"

namespace gannet::app {

Rows MarkdownView::take_whole_lines(int width) {
  Rows rows;
  size_t start = 0;
  for (size_t end = 0; (end = undrawn_.find('\n', start)) != undrawn_.npos; start = end + 1) {
    rows += layout_.add(printable(std::string_view(undrawn_).substr(start, end - start)), width);
  }
  undrawn_.erase(0, start);
  return rows;
}

void MarkdownView::draw() {
  const int width = terminal_width(stream_);
  const Rows final_rows = take_whole_lines(width);

  // The rest is drawn as if the text ended here.
  MarkdownLayout trial = layout_;
  std::string line = printable(undrawn_);
  if (!trial.in_code() && !Fence::read(line)) line = with_marks_closed(std::move(line));
  Rows rest = line.empty() ? Rows() : trial.add(line, width);
  Rows unsettled;
  for (const Glyphs& row : rest += trial.finish(width)) unsettled += fill_rows(row, width);
  if (line.empty() || unsettled.empty()) unsettled.emplace_back();
  const int hidden = int(unsettled.size()) - std::max(terminal_height(stream_) - 1, 1);
  if (hidden > 0) unsettled.erase(unsettled.begin(), unsettled.begin() + hidden);
  replace_unsettled(final_rows, std::move(unsettled), width);
}

void MarkdownView::draw_if_cheap() {
  constexpr double share = 0.01, most_saved = 0.002, longest_wait = 0.5;
  allowance_ = std::min(allowance_ + share * since_drawing_.seconds(), most_saved);
  if (allowance_ >= 0) {
    const Stopwatch drawing;
    draw();
    allowance_ = std::max(allowance_ - drawing.seconds(), -share * longest_wait);
  }
  since_drawing_ = {};
}

void MarkdownView::finish() {
  const int width = terminal_width(stream_);
  if (!undrawn_.empty() && !undrawn_.ends_with('\n')) undrawn_ += '\n';
  Rows rows = take_whole_lines(width);
  replace_unsettled(rows += layout_.finish(width), Rows(1), width);
}

// It writes from the first row that differs, or only the end of a row that has grown.
void MarkdownView::replace_unsettled(const Rows& final_rows, Rows unsettled, int width) {
  Rows rows = final_rows;
  rows += unsettled;
  size_t same = 0;
  while (same + 1 < std::min(rows.size(), unsettled_.size()) && rows[same] == unsettled_[same])
    ++same;
  const Glyphs& old = unsettled_[same];
  size_t kept = old.size();
  std::string bytes;
  if (same + 1 < unsettled_.size() || std::ranges::mismatch(old, rows[same]).in1 != old.end()) {
    int rows_up = -1;  // If the window has become narrower, it has wrapped the old rows.
    for (size_t i = same; i < unsettled_.size(); ++i)
      rows_up += int(fill_rows(unsettled_[i], width).size());
    bytes = erase_rows(rows_up);
    kept = 0;
  }
  bytes += bytes_of(rows[same], kept);
  for (size_t i = same + 1; i < rows.size(); ++i) bytes += "\n" + bytes_of(rows[i], 0);
  if (!bytes.empty()) clear_status();
  write_bytes(stream_, bytes);
  unsettled_ = std::move(unsettled);
}

std::string MarkdownView::bytes_of(const Glyphs& row, size_t start) const {
  std::string bytes, run;
  for (size_t i = start; i < row.size(); ++i) {
    run += row[i].bytes;
    if (i + 1 < row.size() && row[i + 1].style == row[i].style) continue;
    bytes += styled(run, row[i].style | base_, stream_);
    run.clear();
  }
  return bytes;
}

}  // namespace gannet::app
