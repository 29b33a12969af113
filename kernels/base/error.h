#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace gannet {

// A fault in the input or the machine, not in gannet. The message is one line for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A device and all that was on it are gone. Opening it again may work.
class DeviceLost : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace gannet
