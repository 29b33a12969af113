#include "kernels/base/log.h"

#include <spdlog/logger.h>

namespace gannet {

spdlog::logger& logger() {
  static spdlog::logger only("gannet");
  return only;
}

void log_line(LogLevel level, std::string_view line) {
  logger().log(level == LogLevel::Info ? spdlog::level::info : spdlog::level::debug, line);
}

}  // namespace gannet
