#include "kernels/gpu/gpu_plan.h"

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
  size_t next = 0;
  for (; next < submission_count() && !(step.cancel != nullptr && *step.cancel); ++next) {
    submit(next);
    if (next + 1 < submission_count()) wait_for_all_before(next);
  }
  wait_for_all();
  return next == submission_count();
}

}  // namespace gannet::gpu
