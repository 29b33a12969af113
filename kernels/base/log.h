// What gannet decides, and how long that takes. No message may hold a prompt or a token.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace spdlog {
class logger;
}

namespace gannet {

// It has no sinks, and so writes nothing, until the program gives it some.
spdlog::logger& logger();

enum class LogLevel { Debug, Info };
void log_line(LogLevel level, std::string_view line);

template <typename... Args>
void log_info(fmt::format_string<Args...> message, Args&&... args) {
  log_line(LogLevel::Info, fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
void log_debug(fmt::format_string<Args...> message, Args&&... args) {
  log_line(LogLevel::Debug, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace gannet
