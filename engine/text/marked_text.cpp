#include "engine/text/marked_text.h"

#include <algorithm>

namespace gannet {

std::span<const MarkedText::Run> MarkedText::runs(size_t start, size_t length) const {
  if (start >= size() || length == 0) return {};
  const size_t end = start + std::min(length, size() - start);
  return {std::ranges::upper_bound(runs_, start, {}, &Run::end),
          std::ranges::lower_bound(runs_, end, {}, &Run::start)};
}

Mark MarkedText::mark_at(size_t at) const {
  const std::span<const Run> found = runs(at, 1);
  return found.empty() ? Mark::Template : found.front().mark;
}

bool MarkedText::any_sealed(size_t start, size_t length) const {
  return std::ranges::any_of(runs(start, length),
                             [](const Run& run) { return run.mark >= Mark::FirstSealed; });
}

MarkedText& MarkedText::append(std::string_view text, Mark mark) {
  if (mark != Mark::Template && !text.empty()) add_run({size(), size() + text.size(), mark});
  bytes_ += text;
  return *this;
}

MarkedText& MarkedText::append(const MarkedText& other, size_t start, size_t length) {
  const size_t offset = size();
  bytes_.append(other.bytes_, start, length);
  for (const Run& run : other.runs(start, length)) {
    add_run({offset + std::max(run.start, start) - start,
             std::min(offset + run.end - start, size()), run.mark});
  }
  return *this;
}

void MarkedText::add_run(const Run& run) {
  if (!runs_.empty() && runs_.back().end == run.start && runs_.back().mark == run.mark) {
    runs_.back().end = run.end;
  } else {
    runs_.push_back(run);
  }
}

}  // namespace gannet
