#include "kernels/vulkan/recorded_plan.h"

#include <cstring>

#include "kernels/base/error.h"

namespace gannet::vulkan {

using gpu::Launch;

RecordedPlan::RecordedPlan(const Context& context, Memory& memory, Pipelines& pipelines,
                           gpu::Program lowered)
    : GpuPlan(std::move(lowered)),
      context_(context),
      pipelines_(pipelines),
      host_step_(memory, program().step->bytes(), Place::Host) {
  pipelines.prepare(program().launches);
  vkQueueWaitIdle(context.queue());  // A transfer may be on its way to what host_step_ was.
  submissions_ = record(VK_NULL_HANDLE, nullptr);
}

std::deque<Submission> RecordedPlan::record(VkQueryPool clock,
                                            std::vector<const Launch*>* ticks) const {
  const auto tick = [&](VkCommandBuffer commands, const Launch* next) {
    if (ticks == nullptr) return;
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, clock, ticks->size());
    ticks->push_back(next);
  };
  std::deque<Submission> submissions;
  const Region& step = region_of(*program().step);
  for (const std::span<const Launch> launches : program().submissions()) {
    submissions.emplace_back(context_).record([&](VkCommandBuffer commands) {
      if (submissions.size() == 1) {
        if (ticks != nullptr)
          vkCmdResetQueryPool(commands, clock, 0, 2 * program().launches.size());
        const VkBufferCopy range{host_step_.offset(), step.offset(), host_step_.bytes()};
        vkCmdCopyBuffer(commands, host_step_.buffer(), step.buffer(), 1, &range);
        barrier_between_any(commands);
      }
      for (const Launch& launch : launches) {
        if (launch.waits) tick(commands, &launch);
        if (launch.waits && &launch != launches.data()) barrier_between_kernels(commands);
        pipelines_.dispatch(commands, launch);
      }
      tick(commands, nullptr);
    });
  }
  return submissions;
}

// The first submission copies them to the GPU.
void RecordedPlan::write_step(std::span<const int32_t> words) {
  std::memcpy(host_step_.mapped(), words.data(), words.size_bytes());
}

void RecordedPlan::submit(size_t submission) { submissions_[submission].submit(); }

void RecordedPlan::wait_for_all_before(size_t submission) {
  if (submission > 0) submissions_[submission - 1].wait();
}

void RecordedPlan::wait_for_all() {
  for (Submission& submission : submissions_) submission.wait();
}

std::vector<KernelTime> RecordedPlan::profile(const Step& step) {
  if (context_.timestamp_mask() == 0) fail("this GPU has no clock to profile with");
  const auto clock = context_.make(
      vkCreateQueryPool, vkDestroyQueryPool,
      VkQueryPoolCreateInfo{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                            VK_QUERY_TYPE_TIMESTAMP, uint32_t(2 * program().launches.size())},
      "make a clock");
  std::vector<const Launch*> ticks;
  std::deque<Submission> timed = record(clock.get(), &ticks);
  start(step);
  for (Submission& submission : timed) submission.submit();
  for (Submission& submission : timed) submission.wait();

  std::vector<uint64_t> times(ticks.size());
  check(vkGetQueryPoolResults(context_.device(), clock.get(), 0, times.size(),
                              times.size() * sizeof(uint64_t), times.data(), sizeof(uint64_t),
                              VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read its clock");
  const double period = 1e-9 * context_.adapter().report.properties.limits.timestampPeriod;
  std::vector<KernelTime> kernels;
  for (size_t i = 0; i < ticks.size(); ++i) {
    if (ticks[i] == nullptr) continue;
    const uint64_t elapsed = (times[i + 1] - times[i]) & context_.timestamp_mask();
    kernels.push_back({ticks[i]->command, ticks[i]->kernel.name, double(elapsed) * period});
  }
  return kernels;
}

}  // namespace gannet::vulkan
