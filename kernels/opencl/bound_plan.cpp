#include "kernels/opencl/bound_plan.h"

#include <utility>

namespace gannet::opencl {

BoundPlan::BoundPlan(const Context& context, Programs& programs, gpu::Program lowered)
    : GpuPlan(std::move(lowered)), context_(context) {
  programs.prepare(program().launches);
  for (const gpu::Launch& launch : program().launches) kernels_.push_back(programs.bind(launch));
  for (const std::span<const gpu::Launch> launches : program().submissions()) {
    submissions_.emplace_back(&kernels_[launches.data() - program().launches.data()],
                              launches.size());
    if (context.adapter().has_command_buffers) {
      command_buffers_.emplace_back(context, submissions_.back());
    }
  }
}

// After a fault the queue may still be reading the step's words.
BoundPlan::~BoundPlan() { cl().Finish(context_.queue()); }

void BoundPlan::write_step(std::span<const int32_t> words) {
  check(cl().EnqueueWriteBuffer(context_.queue(), context_.buffer_at(program().step->address()),
                                CL_FALSE, 0, words.size_bytes(), words.data(), 0, nullptr, nullptr),
        "start a step");
}

void BoundPlan::submit(size_t submission) {
  if (!command_buffers_.empty()) return command_buffers_[submission].enqueue();
  // A driver may hold kernels back until it is flushed, while the GPU could be at work on them.
  constexpr size_t flush_every = 4;
  size_t count = 0;
  for (const BoundKernel& kernel : submissions_[submission]) {
    kernel.enqueue(context_.queue());
    if (++count % flush_every == 0) check(cl().Flush(context_.queue()), "submit work");
  }
}

void BoundPlan::wait_for_all_before(size_t /*submission*/) {
  cl_event end = nullptr;
  check(cl().EnqueueMarkerWithWaitList(context_.queue(), 0, nullptr, &end), "submit work");
  wait_for(std::exchange(running_, Owned<cl_event>(end)));
}

void BoundPlan::wait_for_all() {
  running_.reset();
  context_.finish();
}

std::vector<KernelTime> BoundPlan::profile(const Step& step) {
  start(step);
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
    const gpu::Launch& launch = program().launches[i];
    const cl_ulong elapsed =
        nanoseconds(CL_PROFILING_COMMAND_END) - nanoseconds(CL_PROFILING_COMMAND_START);
    times.push_back({launch.command, launch.kernel.name, 1e-9 * double(elapsed)});
  }
  return times;
}

}  // namespace gannet::opencl
