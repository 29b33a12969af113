#include "kernels/gpu/gpu_plan.h"

#include <algorithm>

namespace gannet::gpu {

GpuPlan::GpuPlan(Program program)
    : program_(std::move(program)), step_words_(1 + program_.tokens) {}

void GpuPlan::start(const Step& step) {
  step_words_[0] = step.segments.empty() ? 0 : step.segments[0].position;
  std::copy_n(step.tokens.begin(), program_.tokens, step_words_.begin() + 1);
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
