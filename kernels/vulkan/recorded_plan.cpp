#include "kernels/vulkan/recorded_plan.h"

#include <algorithm>

#include "kernels/error.h"

namespace gannet::vulkan {
namespace {

// What a slow core does in 100 ms: the share of one submission, so that no watchdog fires and a
// cancelled run ends soon.
double flops_a_submission(const gpu::Hardware& hardware) {
  return hardware.cores * (hardware.has_matrices() ? 30e9 : 6e9);
}

// The launches from `first` that go in one submission: whole commands, and one at least.
std::span<const Launch> next_submission(const Program& program, size_t first, double most_flops) {
  const std::vector<Launch>& launches = program.launches;
  double flops = program.flops[launches[first].command];
  size_t end = first + 1;
  for (; end < launches.size(); ++end) {
    if (launches[end].command == launches[end - 1].command) continue;
    flops += program.flops[launches[end].command];
    if (flops > most_flops) break;
  }
  return std::span(launches).subspan(first, end - first);
}

}  // namespace

RecordedPlan::RecordedPlan(const Context& context, Memory& memory, Pipelines& pipelines,
                           Program program)
    : context_(context),
      pipelines_(pipelines),
      program_(std::move(program)),
      host_step_(memory, program_.step->bytes(), Place::Host) {
  pipelines.prepare(program_.launches);
  vkQueueWaitIdle(context.queue());  // A transfer may be on its way to what host_step_ was.
  submissions_ = record(VK_NULL_HANDLE, nullptr);
}

void RecordedPlan::record_launch(VkCommandBuffer commands, const Launch& launch) const {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.find(launch.kernel));
  vkCmdPushConstants(commands, pipelines_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                     launch.arguments.size, launch.arguments.bytes.data());
  vkCmdDispatch(commands, launch.grid[0], launch.grid[1], launch.grid[2]);
}

std::deque<Submission> RecordedPlan::record(VkQueryPool clock,
                                            std::vector<const Launch*>* ticks) const {
  const auto tick = [&](VkCommandBuffer commands, const Launch* next) {
    if (ticks == nullptr) return;
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, clock, ticks->size());
    ticks->push_back(next);
  };
  std::deque<Submission> submissions;
  for (size_t first = 0; first < program_.launches.size();) {
    const auto launches =
        next_submission(program_, first, flops_a_submission(context_.adapter().hardware));
    submissions.emplace_back(context_).record([&](VkCommandBuffer commands) {
      if (first == 0) {
        if (ticks != nullptr) vkCmdResetQueryPool(commands, clock, 0, 2 * program_.launches.size());
        const VkBufferCopy range{host_step_.offset(), program_.step->offset(), host_step_.bytes()};
        vkCmdCopyBuffer(commands, host_step_.buffer(), program_.step->buffer(), 1, &range);
        barrier_between_any(commands);
      }
      for (const Launch& launch : launches) {
        if (launch.waits) tick(commands, &launch);
        if (launch.waits && &launch != launches.data()) barrier_between_kernels(commands);
        record_launch(commands, launch);
      }
      tick(commands, nullptr);
    });
    first += launches.size();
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
    kernels.push_back({ticks[i]->command, ticks[i]->kernel.shader, double(elapsed) * period});
  }
  return kernels;
}

}  // namespace gannet::vulkan
