// Times GPU kernels over launch geometries, all in one run.
//
//   gpu_sweep DEVICE [FEATURE_TO_TURN_OFF...] < CASES
//
// Each line of CASES is a kind, its shape (see workload.h) and the choices to try, named as in
// kernels/tuning.h. A list tries each value, a tuple keeps values together, and | starts another
// set:
//
//   linear rows=4096 columns=4096 chunk_units=4,8 | gemv_threads:turns=128:4,1024:1
//
// The first result of each line is the geometry that gannet picks, and the rest are compared to it.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <sstream>

#include "kernels/base/error.h"
#include "kernels/devices.h"
#include "kernels/gpu/lowering.h"
#include "kernels/operands.h"
#include "kernels/reference/checked_device.h"
#include "tests/benchmarks/timing.h"
#include "tests/benchmarks/workload.h"

namespace gannet::benchmark {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

Settings parse_settings(const std::string& text) {
  Settings settings;
  for (const std::string& word : split(text, ' ')) {
    const std::vector<std::string> sides = split(word, '=');
    if (sides.size() != 2) fail("'{}' is not NAME=VALUE", word);
    settings[sides[0]] = sides[1];
  }
  return settings;
}

std::vector<Tuning> every_combination(const Settings& settings) {
  std::vector<Tuning> tunings(settings.empty() ? 0 : 1);
  for (const auto& [tuple, list] : settings) {
    const std::vector<std::string> names = split(tuple, ':');
    std::vector<Tuning> longer;
    for (const Tuning& tuning : tunings) {
      for (const std::string& choice : split(list, ',')) {
        const std::vector<std::string> values = split(choice, ':');
        std::string text = to_text(tuning);
        for (size_t i = 0; i < names.size(); ++i) text += " " + names[i] + "=" + values.at(i);
        longer.push_back(parse_tuning(text));
      }
    }
    tunings = std::move(longer);
  }
  return tunings;
}

void sweep(gpu::GpuDevice& device, const std::string& line) {
  const size_t space = line.find(' ');
  const std::vector<std::string> sets = split(line.substr(space + 1), '|');
  Settings first = parse_settings(sets.at(0));
  const std::string title = line.substr(0, line.find('|'));
  Workload workload(device, line.substr(0, space), first);

  std::vector<std::pair<Tuning, gpu::Program>> variants;
  std::vector<gpu::Launch> launches;
  std::vector<Tuning> tunings(1);
  for (size_t i = 0; i < sets.size(); ++i) {
    std::ranges::copy(every_combination(i == 0 ? first : parse_settings(sets[i])),
                      std::back_inserter(tunings));
  }
  for (const Tuning& tuning : tunings) {
    try {
      device.tune(tuning);
      variants.emplace_back(tuning,
                            gpu::Lowering::lower(workload.commands(), workload.limits(), device));
      std::ranges::copy(variants.back().second.launches, std::back_inserter(launches));
    } catch (const Error&) {
      if (tuning == Tuning{}) throw;  // Any other simply does not fit this GPU.
    }
  }
  device.prepare(launches);

  fmt::print("# {}\n", title);
  const std::vector<Segment> segments = workload.segments();
  const Step step{.segments = segments};
  const Cost each = cost(workload.commands()[0], segments[0].position);
  std::vector<float> expected;
  for (auto& [tuning, program] : variants) {
    const std::unique_ptr<Plan> plan = device.record(std::move(program));
    workload.clear_states();
    plan->run(step);
    const std::vector<float> found = workload.last_output();
    if (expected.empty()) expected = found;
    const double seconds = median_seconds(*plan, step) / double(workload.commands().size());
    fmt::print("{:9.2f} us {:6.0f} GB/s {:6.1f} TFLOP/s  error {:.0e} ", seconds * 1e6,
               each.bytes / seconds / 1e9, each.flops / seconds / 1e12,
               relative_error(found, expected));
    fmt::print(" {}\n", to_text(tuning));
  }
  std::fflush(stdout);
}

}  // namespace
}  // namespace gannet::benchmark

int main(int count, char** arguments) try {
  using namespace gannet;
  if (count < 2) fail("name a GPU, such as Vulkan0");
  const auto opened =
      open_device(arguments[1], {.gpu_features_off = {arguments + 2, arguments + count}});
  auto& device = dynamic_cast<gpu::GpuDevice&>(*opened);
  for (std::string line; std::getline(std::cin, line);) {
    if (!line.empty() && line[0] != '#') benchmark::sweep(device, line);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "gpu_sweep: " << error.what() << '\n';
  return 1;
}
