#include "kernels/gpu/gpu_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "kernels/gpu/step_words.h"

namespace gannet::gpu {

GpuPlan::GpuPlan(Program program)
    : program_(std::move(program)), step_words_(step_word_count(program_.rows, program_.limits)) {}

void GpuPlan::start(const Step& step) {
  if (program_.rows > 0) write_step_words(step, program_.rows, program_.limits, step_words_);
  write_step(step_words_);
}

bool GpuPlan::run(const Step& step) {
  start(step);
  Stopwatch since_one_ended;
  double longest = 0;
  const auto note_end = [&] {
    longest = std::max(longest, std::exchange(since_one_ended, {}).seconds());
  };
  size_t next = 0;
  for (; next < submission_count() && !(step.cancel != nullptr && *step.cancel); ++next) {
    submit(next);
    if (submission_count() == 1) continue;
    wait_for_all_before(next);
    if (next > 0) note_end();
  }
  wait_for_all();
  note_end();
  if (next > 1) log_debug("the longest of {} submissions took {:.1f} ms", next, 1e3 * longest);
  return next == submission_count();
}

}  // namespace gannet::gpu
