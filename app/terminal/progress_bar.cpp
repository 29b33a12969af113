#include "app/terminal/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/terminal/output.h"

namespace gannet::app {

ProgressBar::~ProgressBar() { clear_status(); }

void ProgressBar::update(std::string_view task, double share, std::string_view detail) {
  constexpr double seconds_between_frames = 0.1;
  if (since_drawn_.seconds() < seconds_between_frames) return;
  since_drawn_ = {};

  share = std::clamp(share, 0.0, 1.0);
  const int room = terminal_width(Stream::Err) - 1;
  const int cells = room < 60 ? 10 : 20;
  const std::string bar = fmt::format(" [{:<{}}] {:3.0f}%", std::string(size_t(share * cells), '='),
                                      cells, share * 100);
  show_status(fmt::format("{}{} {}", clip(task, room - int(bar.size())), bar, detail));
}

}  // namespace gannet::app
