#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace gannet {

// How far a download or a conversion has come. Each ends with a report where done == total.
struct Progress {
  std::string_view action;  // "Finding", "Waiting for", "Downloading" or "Converting".
  std::string_view name;    // Of the file or model. It may come from a server.
  uint64_t done = 0;        // Bytes, where there is a size.
  uint64_t total = 0;
};

// Called often. It may be empty, and it may throw to cancel the work.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace gannet
