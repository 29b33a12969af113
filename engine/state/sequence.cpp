#include "engine/state/sequence.h"

#include <algorithm>
#include <cassert>

#include "kernels/base/arithmetic.h"

namespace gannet {
namespace {

constexpr size_t recent_snapshots = 3;  // Eviction spares the oldest snapshot and the newest three.

// A sequence's pages from `first` up to `end`. Page i is in leases[i % period].
struct PageRun {
  int first, end, period;

  int count_to_take(const std::vector<Shelf::Lease>& leases) const {
    int count = 0;
    for (int page = first; page < std::min(end, first + period); ++page) {
      count += int(page % period >= std::ssize(leases) || is_shared(leases[page % period]));
    }
    return count;
  }

  // Makes those pages the sequence's own, and lists all that it has.
  void claim(Shelf& shelf, std::vector<Shelf::Lease>& leases, std::vector<int32_t>& table) const {
    if (shelf.is_absent()) return;
    for (int page = first; page < end; ++page) {
      if (page % period == std::ssize(leases)) leases.push_back(shelf.take());
      shelf.make_own(leases[page % period]);
    }
    table.resize(end);
    for (int page = 0; page < end; ++page) table[page] = *leases[page % period];
  }
};

}  // namespace

Room Sequence::held() const {
  return {int(pages_.size()), int(ring_.pages.size()), int(state_ != nullptr)};
}

Room Sequence::needs(int rows) const {
  const int first = length() / KvCache::page_positions, end = pages_for(length() + rows);
  Room room;
  if (!pool_->pages.is_absent()) room.pages = PageRun{first, end, end}.count_to_take(pages_);
  if (ring_.would_pin(ring_end(rows))) {
    room.window_pages = std::min(end - first, ring_.size());
  } else if (ring_.size() > 0) {
    room.window_pages = PageRun{first, end, ring_.size()}.count_to_take(ring_.pages);
  }
  if (!pool_->states.is_absent()) room.states = int(!state_ || is_shared(state_));
  return room;
}

int Sequence::draft_room() const {
  const int64_t first = length() + 1;
  const auto end = std::min<int64_t>(round_up(first, KvCache::page_positions), pool_->context());
  return int(std::max<int64_t>(end - first, 0));
}

// A small step claims the rest of its page, so that how far back the ring can go does not depend on
// drafts that were taken back.
int Sequence::ring_end(int rows) const {
  const int end = length() + rows;
  return rows <= small_step_rows ? round_up(end, KvCache::page_positions) : end;
}

Segment Sequence::begin_step(int rows, int drafts) {
  const int first = length() / KvCache::page_positions, end = pages_for(length() + rows);
  pool_->reserve(needs(rows));
  ring_.advance(length(), ring_end(rows));
  PageRun{first, end, end}.claim(pool_->pages, pages_, table_);
  PageRun{first, end, ring_.size()}.claim(pool_->window_pages, ring_.pages, window_table_);
  if (!pool_->states.is_absent()) {
    if (!state_) state_ = pool_->states.take_zeroed();
    pool_->states.make_own(state_);
  }
  tokens_.reserve(size_t(end) * KvCache::page_positions);
  return {.position = length(),
          .rows = rows,
          .drafts = drafts,
          .replay = replay_,
          .state = state_ ? *state_ : 0,
          .pages = table_,
          .window_pages = window_table_};
}

void Sequence::append(std::span<const Token> tokens, int drafts) {
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  replay_ = drafts;
}

void Sequence::take_back(int count) {
  assert(count >= 0 && count <= replay_);
  replay_ -= count;
  if (count > 0) shorten(length() - count);
}

void Sequence::shorten(int length) {
  length = ring_.rewind(length);
  tokens_.resize(length);
  pages_.resize(std::min<size_t>(pages_.size(), pages_for(length)));
  std::erase_if(snapshots_, [&](const Snapshot& snapshot) { return snapshot.length > length; });
}

// Drops the snapshot whose loss leaves the shortest gap.
void Sequence::evict_snapshot() {
  const auto gap = [](auto at) { return at[1].length - at[-1].length; };
  auto victim = snapshots_.begin() + 1;
  for (auto other = victim; other != snapshots_.end() - recent_snapshots; ++other) {
    if (gap(other) < gap(victim)) victim = other;
  }
  snapshots_.erase(victim);
}

void Sequence::snapshot() {
  ring_.mark(length());
  const int marked = snapshots_.empty() ? 0 : snapshots_.back().length;
  if (!state_ || marked == length()) return;
  if (std::ssize(snapshots_) == max_snapshots) evict_snapshot();
  snapshots_.push_back({length(), replay_, state_});
}

// Even if it could take back drafts, it goes to a snapshot. Otherwise how much of the next prompt
// is read again, and so its rounding, would depend on speculation.
int Sequence::resumable(int length) const {
  if (length >= this->length()) return this->length();
  length = ring_.resumable(std::max(length, 0));
  if (pool_->states.is_absent()) return length;
  const auto later = std::ranges::upper_bound(snapshots_, length, {}, &Snapshot::length);
  return later == snapshots_.begin() ? 0 : later[-1].length;
}

void Sequence::rewind(int length) {
  if (length >= this->length()) return;
  shorten(std::max(length, 0));
  recover();
}

void Sequence::recover() {
  replay_ = 0;
  if (pool_->states.is_absent()) return;
  const Snapshot last = snapshots_.empty() ? Snapshot{} : snapshots_.back();
  shorten(last.length);
  replay_ = last.replay;
  state_ = last.state;
}

}  // namespace gannet
