#include "kernels/opencl/bound_plan.h"

#include <algorithm>
#include <utility>

namespace gannet::opencl {

BoundPlan::BoundPlan(const Context& context, Programs& programs, gpu::Program program)
    : context_(context), program_(std::move(program)), step_words_(1 + program_.tokens) {
  programs.prepare(program_.launches);
  for (const gpu::Launch& launch : program_.launches) kernels_.push_back(programs.bind(launch));
  for (const std::span<const gpu::Launch> launches : program_.submissions()) {
    submissions_.emplace_back(&kernels_[launches.data() - program_.launches.data()],
                              launches.size());
    if (context.adapter().has_command_buffers) {
      command_buffers_.emplace_back(context, submissions_.back());
    }
  }
}

// After a fault the queue may still be reading step_words_.
BoundPlan::~BoundPlan() { cl().Finish(context_.queue()); }

void BoundPlan::write_step(const Step& step) {
  step_words_[0] = step.position;
  std::copy_n(step.tokens.begin(), program_.tokens, step_words_.begin() + 1);
  check(cl().EnqueueWriteBuffer(context_.queue(), context_.buffer_at(program_.step->address()),
                                CL_FALSE, 0, program_.step->bytes(), step_words_.data(), 0, nullptr,
                                nullptr),
        "start a step");
}

void BoundPlan::enqueue(size_t submission) const {
  if (!command_buffers_.empty()) return command_buffers_[submission].enqueue();
  // A driver may hold kernels back until it is flushed, while the GPU could be at work on them.
  constexpr size_t flush_every = 4;
  size_t count = 0;
  for (const BoundKernel& kernel : submissions_[submission]) {
    kernel.enqueue(context_.queue());
    if (++count % flush_every == 0) check(cl().Flush(context_.queue()), "submit work");
  }
}

bool BoundPlan::run(const Step& step) {
  write_step(step);
  // One submission is queued behind the one that runs.
  Owned<cl_event> running;
  size_t next = 0;
  for (; next < submissions_.size() && !(step.cancel != nullptr && *step.cancel); ++next) {
    enqueue(next);
    if (next + 1 == submissions_.size()) continue;
    cl_event end = nullptr;
    check(cl().EnqueueMarkerWithWaitList(context_.queue(), 0, nullptr, &end), "submit work");
    wait_for(std::exchange(running, Owned<cl_event>(end)));
  }
  context_.finish();
  return next == submissions_.size();
}

std::vector<KernelTime> BoundPlan::profile(const Step& step) {
  write_step(step);
  context_.finish();
  const Owned<cl_command_queue> queue = context_.make_queue(CL_QUEUE_PROFILING_ENABLE);
  std::vector<Owned<cl_event>> events;
  for (const BoundKernel& kernel : kernels_) {
    cl_event done = nullptr;
    kernel.enqueue(queue.get(), &done);
    events.emplace_back(done);
  }
  check(cl().Finish(queue.get()), "finish its work");

  std::vector<KernelTime> times;
  for (size_t i = 0; i < events.size(); ++i) {
    const auto nanoseconds = [&](cl_profiling_info moment) {
      cl_ulong time = 0;
      check(cl().GetEventProfilingInfo(events[i].get(), moment, sizeof time, &time, nullptr),
            "read its clock");
      return time;
    };
    const gpu::Launch& launch = program_.launches[i];
    const cl_ulong elapsed =
        nanoseconds(CL_PROFILING_COMMAND_END) - nanoseconds(CL_PROFILING_COMMAND_START);
    times.push_back({launch.command, launch.kernel.name, 1e-9 * double(elapsed)});
  }
  return times;
}

}  // namespace gannet::opencl
