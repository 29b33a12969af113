#include "engine/text/grammar/characters.h"

#include <algorithm>

#include "engine/text/utf8.h"

namespace gannet::grammar {

Characters::Characters(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  for (const Range& range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

bool Characters::contains(int32_t code) const {
  return std::ranges::any_of(ranges_, [&](Range r) { return r.first <= code && code <= r.last; });
}

Characters Characters::complement() const {
  Characters gaps;
  int32_t next = 0;
  for (const Range& range : ranges_) {
    if (next < range.first) gaps.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= utf8::kLastCode) gaps.ranges_.push_back({next, utf8::kLastCode});
  return gaps;
}

Characters Characters::without(const Characters& other) const {
  std::vector<Range> outside = complement().ranges_;
  outside.insert(outside.end(), other.ranges_.begin(), other.ranges_.end());
  return Characters(std::move(outside)).complement();
}

}  // namespace gannet::grammar
