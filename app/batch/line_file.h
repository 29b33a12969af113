#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "kernels/platform/file.h"

namespace gannet::app {

struct Line {
  int64_t number = 0;  // From 1.
  std::string text;    // Without its end, or a byte-order mark. It may not be UTF-8.
  size_t start = 0;    // In the file, in bytes.
  bool is_ended = true;
  bool is_too_long = false;  // Then `text` is only its start.
};

// Reads a file of any size, a line at a time. A line ends with LF, CRLF or CR.
class LineFile {
 public:
  static constexpr size_t longest_line = 32 << 20;

  explicit LineFile(const std::string& path);  // "-" is standard input.

  const std::string& name() const { return file_.subject(); }
  size_t size() const;  // 0 for a pipe.
  // The next that is not blank. None at the end, or once `stop` is set.
  std::optional<Line> next(const std::atomic<bool>* stop = nullptr);

 private:
  std::optional<Line> next_line(const std::atomic<bool>* stop);
  bool refill(const std::atomic<bool>* stop);

  const std::optional<OpenFile> named_;
  const OpenFile& file_;  // That, or standard input.
  std::string block_;
  size_t at_ = 0;           // In the block,
  size_t block_start_ = 0;  // which starts here in the file.
  int64_t lines_ = 0;
  bool follows_return_ = false;
};

}  // namespace gannet::app
