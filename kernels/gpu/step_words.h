// A step as the kernels get it; source/step.inc reads it back. In 32-bit words:
//
//   for each row       its token, its position, where its segment's tables start, its place there
//   for each segment   first row, rows, position, where its tables start; state, drafts, replay, 0
//   the tables         for each page of a segment, its entry in `pages` and then in `window_pages`
#pragma once

#include <span>

#include "kernels/device.h"

namespace gannet::gpu {

size_t step_word_count(int rows, const StepLimits& limits);
void write_step_words(const Step& step, int rows, const StepLimits& limits,
                      std::span<int32_t> words);

}  // namespace gannet::gpu
