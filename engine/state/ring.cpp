#include "engine/state/ring.h"

#include <algorithm>

#include "engine/state/pool.h"

namespace gannet {

int Ring::floor_at(int end) const {
  const int positions = size_ * KvCache::page_positions;
  return size_ == 0 || end <= positions ? floor_ : std::max(floor_, end - positions + window_ - 1);
}

bool Ring::would_pin(int end) const {
  return mark_ > 0 && mark_ >= floor_ && mark_ < floor_at(end);
}

void Ring::advance(int length, int end) {
  if (would_pin(end)) {
    pinned_ = pages;
    pinned_floor_ = floor_;
    pinned_length_ = length;
  }
  floor_ = floor_at(end);
}

int Ring::resumable(int length) const {
  if (length >= floor_) return length;
  return length >= pinned_floor_ ? std::min(length, pinned_length_) : 0;
}

int Ring::rewind(int length) {
  const bool needs_pinned = length < floor_;
  length = resumable(length);
  if (length == 0) {
    *this = Ring(size_, window_);
    return 0;
  }
  if (needs_pinned) {
    pages = pinned_;
    floor_ = pinned_floor_;
  }
  pages.resize(std::min<size_t>(pages.size(), pages_for(length)));
  pinned_length_ = std::min(pinned_length_, length);
  mark_ = std::min(mark_, length);
  return length;
}

}  // namespace gannet
