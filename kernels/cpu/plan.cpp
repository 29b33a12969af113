#include "kernels/cpu/plan.h"

#include <chrono>
#include <cmath>

namespace gannet::cpu {
namespace {

bool cancelled(const Step& step) { return step.cancel != nullptr && *step.cancel; }

void fill_angles(const Rotation& rotation, const Angles& table, int token, int position) {
  const float* frequencies = floats_of(rotation.frequencies.buffer);
  float* cosines = table.angles[token];
  float* sines = cosines + table.size;
  for (int pair = 0; pair < table.size / 2; ++pair) {
    const float angle = float(position) * frequencies[pair];
    const int first = table.adjacent ? 2 * pair : pair;
    const int second = first + (table.adjacent ? 1 : table.size / 2);
    cosines[first] = cosines[second] = std::cos(angle) * rotation.magnitude;
    sines[second] = std::sin(angle) * rotation.magnitude;
    sines[first] = -sines[second];
  }
}

}  // namespace

CpuPlan::CpuPlan(Machine& machine, std::span<const Command> commands, const StepLimits& limits)
    : machine_(machine), most_segment_rows_(limits.segment_rows) {
  for (; command_ < commands.size(); ++command_) {
    std::visit([&](const auto& command) { cpu::bind(*this, command); }, commands[command_]);
  }
}

bool CpuPlan::run(const Step& step) {
  for (const Pass& pass : passes_) {
    pass.run(step);
    if (cancelled(step)) return false;
  }
  return true;
}

std::vector<KernelTime> CpuPlan::profile(const Step& step) {
  using Clock = std::chrono::steady_clock;
  std::vector<KernelTime> times;
  times.reserve(passes_.size());
  for (const Pass& pass : passes_) {
    const Clock::time_point start = Clock::now();
    pass.run(step);
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    times.push_back({pass.command, pass.kernel, elapsed.count()});
  }
  return times;
}

void CpuPlan::add_pass(std::string kernel, std::function<void(const Step&)> run) {
  passes_.push_back({command_, std::move(kernel), std::move(run)});
}

Angles CpuPlan::angles(const Rotation& rotation, int tokens) {
  const int size = 2 * rotation.frequencies.size();
  const size_t floats = size_t{2} * size * tokens;
  const auto describe = [&](AngleTable& table) {
    return Angles{
        {table.values.data(), size_t{2} * size}, size, rotation.pairs == Rotation::Pairs::Adjacent};
  };
  for (AngleTable& table : angle_tables_) {
    if (table.rotation.frequencies.buffer == rotation.frequencies.buffer &&
        table.rotation.pairs == rotation.pairs && table.rotation.magnitude == rotation.magnitude &&
        table.values.size() == floats) {
      return describe(table);
    }
  }
  angle_tables_.push_back({rotation, std::vector<float>(floats)});
  const Angles table = describe(angle_tables_.back());
  add_segment_pass("angles", [=, &pool = machine_.pool](const Step& step, const Segment& segment,
                                                        int first_row) {
    pool.for_each(segment.rows, step.cancel, [&](int token, int /*thread*/) {
      fill_angles(rotation, table, first_row + token, segment.position + token);
    });
  });
  return table;
}

}  // namespace gannet::cpu
