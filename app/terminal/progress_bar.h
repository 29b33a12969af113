#pragma once

#include <string_view>

#include "kernels/base/stopwatch.h"

namespace gannet::app {

// Shows a task's progress as the status line, for as long as it lives. A quick task shows nothing.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::string_view task, double share, std::string_view detail = {});

 private:
  Stopwatch since_drawn_;
};

}  // namespace gannet::app
