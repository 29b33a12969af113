#include "engine/tuning/measures.h"

#include <algorithm>
#include <cmath>

#include "kernels/operands.h"
#include "kernels/reference/checked_device.h"

namespace gannet {

std::optional<std::string> find_wrong_command(const Subject& subject, Device& device) {
  std::optional<std::string> wrong;
  const auto judge = [&](const Comparison& c) {
    // Damaged weights are not the device's fault. And to refuse a right device costs a user far
    // more than an error of a few hundredths, so the limit is doubled.
    if (!std::ranges::all_of(c.expected, [](float x) { return std::isfinite(x); })) return;
    if (!wrong && relative_error(c.actual, c.expected) > 2 * c.limit) wrong = describe(c.command);
  };
  const auto checked = open_checked_device(device, judge, true);
  const Specimen specimen(subject, subject.commands_for(device), *checked, Specimen::Size::Small);
  // A long table of pages brings in the kernels for a deep context. A second step of drafts replays
  // the first's.
  std::pair<Trial, int> trials[] = {{Trial(specimen, {.rows = 1}), Trial::most_steps},
                                    {Trial(specimen, {.rows = 4, .pages = 64}), 2},
                                    {Trial(specimen, {.rows = 24}), 1}};
  for (auto& [trial, steps] : trials) trial.foresee();
  for (auto& [trial, steps] : trials) {
    trial.compile();
    for (int step = 0; step < steps; ++step) trial.run(step);
    if (wrong) break;
  }
  return wrong;
}

std::string Speed::text() const {
  return fmt::format("generation {:.1f} GB/s, prompts {:.0f} GFLOP/s",
                     generation_bytes / generation_seconds / 1e9,
                     prompt_flops / prompt_seconds / 1e9);
}

Speed measure_speed(const Subject& subject, Device& device) {
  const Specimen specimen(subject, subject.commands_for(device), device, Specimen::Size::Real);
  const auto measure = [&](const Trial::Shape& shape, double Cost::*part, double& work) {
    Trial trial(specimen, shape);
    trial.compile();
    for (const Command& command : trial.commands()) work += cost(command, shape.position).*part;
    return trial.seconds();
  };
  Speed speed;
  speed.generation_seconds = measure(Speed::generation_shape, &Cost::bytes, speed.generation_bytes);
  speed.prompt_seconds = measure(Speed::prompt_shape, &Cost::flops, speed.prompt_flops);
  return speed;
}

}  // namespace gannet
