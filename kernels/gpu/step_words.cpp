#include "kernels/gpu/step_words.h"

#include <algorithm>
#include <array>
#include <cassert>

namespace gannet::gpu {
namespace {

constexpr int row_words = 4;
constexpr int segment_words = 8;

}  // namespace

size_t step_word_count(int rows, const StepLimits& limits) {
  return size_t(rows) * row_words + size_t(limits.segments) * (segment_words + 2 * limits.pages);
}

void write_step_words(const Step& step, int rows, const StepLimits& limits,
                      std::span<int32_t> words) {
  assert(int(step.segments.size()) <= limits.segments);
  std::ranges::fill(words, 0);
  auto next_row = words.begin(), next_segment = words.begin() + ptrdiff_t(rows) * row_words;
  int row = 0, tables = rows * row_words + limits.segments * segment_words;
  for (const Segment& s : step.segments) {
    assert(row + s.rows <= rows &&
           int(std::max(s.pages.size(), s.window_pages.size())) <= limits.pages);
    const std::array record{row, s.rows, s.position, tables, s.state, s.drafts, s.replay, 0};
    next_segment = std::ranges::copy(record, next_segment).out;
    for (int place = 0; place < s.rows; ++place, ++row) {
      const Token token = step.tokens.empty() ? 0 : step.tokens[row];
      next_row =
          std::ranges::copy(std::array{token, s.position + place, tables, place}, next_row).out;
    }
    for (size_t i = 0; i < s.pages.size(); ++i) words[tables + 2 * i] = s.pages[i];
    for (size_t i = 0; i < s.window_pages.size(); ++i)
      words[tables + 2 * i + 1] = s.window_pages[i];
    tables += 2 * limits.pages;
  }
}

}  // namespace gannet::gpu
