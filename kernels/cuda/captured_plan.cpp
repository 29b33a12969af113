#include "kernels/cuda/captured_plan.h"

#include <utility>

namespace gannet::cuda {

CapturedPlan::CapturedPlan(const Context& context, Modules& modules, gpu::Program lowered)
    : GpuPlan(std::move(lowered)), context_(context), modules_(modules) {
  for (const std::span<const gpu::Launch> launches : program().submissions()) {
    modules.prepare(submissions_.emplace_back(dispatches_of(launches)));
    if (context.adapter().has_graphs) graphs_.push_back(capture(submissions_.back()));
  }
}

Owned<ReadyGraph> CapturedPlan::capture(std::span<const Dispatch> dispatches) const {
  constexpr std::string_view action = "record a plan";
  constexpr int heeds_no_other_thread = 1;
  Graph graph = nullptr;
  check(cu().StreamBeginCapture(context_.stream(), heeds_no_other_thread), action);
  try {
    modules_.launch(dispatches);
  } catch (...) {
    cu().StreamEndCapture(context_.stream(), &graph);
    Owned<Graph>(graph).reset();
    throw;
  }
  check(cu().StreamEndCapture(context_.stream(), &graph), action);
  return make(action, cu().GraphInstantiateWithFlags, Owned<Graph>(graph).get(), uint64_t{0});
}

void CapturedPlan::write_step(std::span<const int32_t> words) {
  check(cu().MemcpyHtoDAsync(program().step->address(), words.data(), words.size_bytes(),
                             context_.stream()),
        "start a step");
}

void CapturedPlan::submit(size_t submission) {
  if (graphs_.empty()) return modules_.launch(submissions_[submission]);
  check(cu().GraphLaunch(graphs_[submission].get(), context_.stream()), "submit work");
}

void CapturedPlan::wait_for_all_before(size_t /*submission*/) {
  wait_for(std::exchange(running_, context_.mark()));
}

void CapturedPlan::wait_for_all() {
  running_.reset();
  context_.finish();
}

// The kernels run one after another, so their times add up to more than a step's.
std::vector<KernelTime> CapturedPlan::profile(const Step& step) {
  start(step);
  std::vector<KernelTime> times;
  std::vector<Owned<Event>> marks;
  marks.push_back(context_.mark());
  for (const std::vector<Dispatch>& dispatches : submissions_) {
    for (const Dispatch& dispatch : dispatches) {
      modules_.launch({&dispatch, 1});
      marks.push_back(context_.mark());
      times.push_back({dispatch[0].command, dispatch[0].kernel.name});
    }
  }
  context_.finish();
  for (size_t i = 0; i < times.size(); ++i) {
    float milliseconds = 0;
    check(cu().EventElapsedTime(&milliseconds, marks[i].get(), marks[i + 1].get()),
          "read its clock");
    times[i].seconds = 1e-3 * milliseconds;
  }
  return times;
}

}  // namespace gannet::cuda
