#include "tests/kernels/sequences.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "kernels/base/arithmetic.h"
#include "kernels/base/hash.h"

namespace gannet::test {
namespace {

constexpr int page = KvCache::page_positions;

std::vector<int32_t> shuffled(int count, Random& random) {
  std::vector<int32_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  for (int i = count - 1; i > 0; --i) std::swap(all[i], all[random.below(i)]);
  return all;
}

int rows_of(const std::vector<Sequences::Part>& parts) {
  int rows = 0;
  for (const Sequences::Part& part : parts) rows += part.rows;
  return rows;
}

// The tightest that hold for all the steps of so many rows.
StepLimits limits_of(const Sequences::Steps& steps, int rows, int pages) {
  StepLimits limits{.pages = pages};
  for (const auto& parts : steps) {
    if (rows_of(parts) != rows) continue;
    limits.segments = std::max(limits.segments, int(parts.size()));
    for (const auto& part : parts) limits.segment_rows = std::max(limits.segment_rows, part.rows);
  }
  return limits;
}

}  // namespace

Sequences::Sequences(Rig& rig, int pages_each, int window)
    : rig_(rig),
      pages_each_(pages_each),
      window_(window),
      pages_(shuffled(count * pages_each, rig.random)),
      window_pages_(shuffled(count * pages_each, rig.random)) {
  for (int i = 0; i < count; ++i) restart_at(i, 0);
}

size_t Sequences::cache_bytes(Format format, int width) const {
  return info(format).row_bytes(width) * page * pages_.size();
}

void Sequences::restart_at(int sequence, int position) {
  next_[sequence] = {.position = position, .state = (sequence + 2) % count};
}

View Sequences::input(int width, float amplitude) {
  return rig_.input(width, [this, amplitude, input = inputs_++](int token, int column) {
    const Row& row = rows_[token];
    const int key[] = {row.place.first, row.place.second, row.is_kept, input, column};
    const uint64_t bits = hash_bytes(std::as_bytes(std::span(key)), 0);
    return amplitude * (float(bits >> 40) * 0x1p-23f - 1);
  });
}

std::vector<Segment> Sequences::begin_step(const std::vector<Part>& parts) {
  std::vector<Segment> segments;
  rows_.clear();
  step_window_pages_ = window_pages_;
  for (const Part& part : parts) {
    Segment& next = next_[part.sequence];
    const int first = part.sequence * pages_each_;
    const int pages = divide_up(next.position + part.rows, page);
    const int unseen = window_ > 0 ? std::max(next.position + 1 - window_, 0) / page : 0;
    std::fill_n(&step_window_pages_[first], unseen,
                window_pages_[(first + pages_each_) % window_pages_.size()]);
    next.rows = part.rows;
    next.drafts = part.drafts;
    next.pages = std::span(pages_).subspan(first, pages);
    next.window_pages = std::span(step_window_pages_).subspan(first, pages);
    segments.push_back(next);

    const int kept_rows = part.rows - part.drafts + part.kept;
    for (int i = 0; i < part.rows; ++i) {
      rows_.push_back({{part.sequence, next.position + i}, i < kept_rows});
    }
    next.position += kept_rows;
    next.replay = part.kept;
  }
  return segments;
}

std::map<Sequences::Place, std::vector<float>> Sequences::run(const Steps& steps,
                                                              const Rig::Make& make) {
  std::map<Place, std::vector<float>> results;
  std::map<int, Rig::Prepared> by_size;
  for (const std::vector<Part>& parts : steps) {
    const int rows = rows_of(parts);
    Rig::Prepared& prepared = by_size[rows];
    inputs_ = 0;
    if (!prepared.plan) rig_.prepare(prepared, rows, limits_of(steps, rows, pages_each_), make);
    if (!prepared.plan) break;
    rig_.step(prepared, begin_step(parts));
    if (testing::Test::HasFailure()) break;

    const size_t width = rig_.last_output().size() / rows;
    for (int i = 0; i < rows; ++i) {
      const auto values = rig_.last_output().subspan(i * width, width);
      if (rows_[i].is_kept) results[rows_[i].place].assign(values.begin(), values.end());
    }
  }
  return results;
}

}  // namespace gannet::test
