#pragma once

#include "kernels/base/error.h"

namespace gannet::app {

// These are promises to scripts: see docs/usage.md.
enum class ExitCode {
  Success = 0,
  Failure = 1,
  Usage = 2,
  Mismatch = 3,
  Incomplete = 4,
  Interrupted = 130,
};

// A fault in the command line.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Calls `work`, and puts `source` before the message of any `Error` from it.
template <typename Work>
auto naming_errors(std::string_view source, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", source, error.what());
  }
}

// Thrown to end the program with this code and no message.
struct QuietExit {
  ExitCode code;
};

}  // namespace gannet::app
