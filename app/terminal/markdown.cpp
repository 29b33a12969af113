#include "app/terminal/markdown.h"

namespace gannet::app {

std::vector<MarkdownStyler::Span> MarkdownStyler::style(std::string_view text) {
  std::vector<Span> spans;
  for (const char c : text) {
    const Style style = next(c);
    if (spans.empty() || spans.back().style != style) spans.push_back({style, ""});
    spans.back().text += c;
  }
  return spans;
}

Style MarkdownStyler::next(char c) {
  if (run_ > 0 && c != marker_) end_run(c);
  if ((c == '`' || c == '*' || c == '#') && run_++ == 0) {
    marker_ = c;
    run_starts_line_ = line_is_blank_;
  }
  if (c == '\n') {
    line_is_blank_ = true;
    heading_ = bold_ = false;
    ticks_ = 0;
    return Style::Plain;
  }
  line_is_blank_ &= c == ' ';
  if (fence_ > 0 || ticks_ > 0 || c == '`') return Style::Code;
  if (c == '*' || (c == '#' && run_starts_line_)) return Style::Dim;
  return heading_ || bold_ ? Style::Bold : Style::Plain;
}

void MarkdownStyler::end_run(char following) {
  const bool in_code = fence_ > 0 || ticks_ > 0;
  if (marker_ == '`' && run_starts_line_ && run_ >= 3 && run_ >= fence_) {
    fence_ = fence_ > 0 ? 0 : run_;
  } else if (marker_ == '`' && fence_ == 0 && (ticks_ == 0 || ticks_ == run_)) {
    ticks_ = run_ - ticks_;
  } else if (marker_ == '*' && !in_code && run_ >= 2) {
    bold_ = !bold_ && following != ' ';
  } else if (marker_ == '#' && !in_code && run_starts_line_) {
    heading_ = following == ' ';
  }
  run_ = 0;
}

}  // namespace gannet::app
