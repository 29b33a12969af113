#include "app/batch/line_file.h"

#include <utility>

#include "engine/text/utf8.h"

namespace gannet::app {

LineFile::LineFile(const std::string& path)
    : named_(path == "-" ? std::nullopt : std::make_optional<OpenFile>(path, OpenFile::Access{})),
      file_(named_ ? *named_ : OpenFile::standard_input()) {}

size_t LineFile::size() const { return file_.is_regular() ? file_.revision().size : 0; }

std::optional<Line> LineFile::next(const std::atomic<bool>* stop) {
  while (std::optional<Line> line = next_line(stop)) {
    // Files that were joined with cat may each have had a mark.
    line->text.erase(0, line->text.size() - utf8::without_byte_order_mark(line->text).size());
    if (line->text.find_first_not_of(" \t") != std::string::npos) return line;
  }
  return std::nullopt;
}

std::optional<Line> LineFile::next_line(const std::atomic<bool>* stop) {
  Line line{.number = ++lines_};
  while (at_ < block_.size() || refill(stop)) {
    if (std::exchange(follows_return_, false) && block_[at_] == '\n') ++at_;
    if (line.text.empty()) line.start = block_start_ + at_;
    const size_t end = std::min(block_.find_first_of("\r\n", at_), block_.size());
    line.is_too_long |= line.text.size() + (end - at_) > longest_line;
    if (!line.is_too_long) line.text.append(block_, at_, end - at_);
    at_ = end;
    if (end == block_.size()) continue;
    follows_return_ = block_[at_++] == '\r';
    return line;
  }
  line.is_ended = false;
  return line.text.empty() || (stop != nullptr && *stop) ? std::nullopt
                                                         : std::optional(std::move(line));
}

bool LineFile::refill(const std::atomic<bool>* stop) {
  constexpr int glance_ms = 100;
  block_start_ += std::exchange(at_, 0);
  block_.resize(1 << 16);
  std::optional<size_t> count;
  while (!count) {
    if (file_.wait_for_input(glance_ms)) count = file_.read(block_);
    if (!count && stop != nullptr && *stop) count = 0;
  }
  block_.resize(*count);
  const bool is_utf16 =
      block_start_ == 0 && (block_.starts_with("\xFF\xFE") || block_.starts_with("\xFE\xFF"));
  if (is_utf16) utf8::check(block_, name());  // It throws, once for the whole file.
  return !block_.empty();
}

}  // namespace gannet::app
