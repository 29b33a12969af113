#include "kernels/vulkan/recorded_plan.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace gannet::vulkan {

using gpu::Launch;

RecordedPlan::RecordedPlan(const Context& context, Memory& memory, Pipelines& pipelines,
                           gpu::Program program)
    : context_(context),
      pipelines_(pipelines),
      program_(std::move(program)),
      host_step_(memory, program_.step->bytes(), Place::Host) {
  pipelines.prepare(program_.launches);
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
  const Region& step = region_of(*program_.step);
  for (const std::span<const Launch> launches : program_.submissions()) {
    submissions.emplace_back(context_).record([&](VkCommandBuffer commands) {
      if (submissions.size() == 1) {
        if (ticks != nullptr) vkCmdResetQueryPool(commands, clock, 0, 2 * program_.launches.size());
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

bool RecordedPlan::submit(std::deque<Submission>& submissions, const Step& step) {
  auto* words = reinterpret_cast<int32_t*>(host_step_.mapped());
  words[0] = step.position;
  std::copy_n(step.tokens.begin(), program_.tokens, words + 1);

  // One submission is queued behind the one that runs.
  size_t next = 0;
  for (; next < submissions.size() && !(step.cancel != nullptr && *step.cancel); ++next) {
    submissions[next].submit();
    if (next > 0) submissions[next - 1].wait();
  }
  if (next > 0) submissions[next - 1].wait();
  return next == submissions.size();
}

bool RecordedPlan::run(const Step& step) { return submit(submissions_, step); }

std::vector<KernelTime> RecordedPlan::profile(const Step& step) {
  if (context_.timestamp_mask() == 0) fail("this GPU has no clock to profile with");
  const auto clock = context_.make(
      vkCreateQueryPool, vkDestroyQueryPool,
      VkQueryPoolCreateInfo{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                            VK_QUERY_TYPE_TIMESTAMP, uint32_t(2 * program_.launches.size())},
      "make a clock");
  std::vector<const Launch*> ticks;
  std::deque<Submission> timed = record(clock.get(), &ticks);
  submit(timed, {step.tokens, step.position});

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
