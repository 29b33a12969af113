#include "engine/tuning/proof.h"

#include <fmt/ranges.h>

#include "engine/state/pool.h"
#include "engine/tuning/measures.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"

namespace gannet {
namespace {

using Features = std::vector<std::string>;

// None, then each alone, then all.
std::vector<Features> sets_to_drop(const DeviceInfo& gpu) {
  const Features all = optional_features(gpu);
  std::vector<Features> sets(1);
  for (const std::string& feature : all) sets.push_back({feature});
  if (all.size() > 1) sets.push_back(all);
  return sets;
}

bool beats_cpu(const DeviceRequest& request, Device& gpu) {
  const Speed own = measure_speed(request.subject, gpu);
  const Speed cpus = measure_speed(request.subject, *request.open("CPU", request.options));
  log_info("{}: {}; the CPU: {}", gpu.info().name, own.text(), cpus.text());
  return own.turn_seconds() < cpus.turn_seconds();
}

// Leaves `gpu` opened and tuned as the findings say, if they are that it is right.
Findings recall_or_prove(const DeviceRequest& request, std::unique_ptr<Device>& gpu,
                         bool must_beat_cpu) {
  const DeviceInfo first = gpu->info();
  const std::optional<Findings> known = Findings::recall(first, request.subject);
  Findings found = known ? *known : prove(request, gpu);
  if (known && found.is_right && !found.features_off.empty()) {
    gpu.reset();
    gpu = request.reopen(first, found.features_off);
  }
  if (found.is_right) gpu->tune(found.tuning);
  const bool races = found.is_right && must_beat_cpu && !found.beats_cpu;
  if (races) found.beats_cpu = beats_cpu(request, *gpu);
  // A driver's error may pass, as when another program has the GPU's memory.
  const bool rests_on_an_error =
      !known && !found.features_off.empty() && found.wrong_command.empty();
  if ((races || !known) && !rests_on_an_error) found.remember(first, request.subject);
  return found;
}

}  // namespace

std::unique_ptr<Device> DeviceRequest::reopen(const DeviceInfo& gpu,
                                              const Features& features_off) const {
  DeviceOptions fewer = options;
  fewer.gpu_features_off.insert(fewer.gpu_features_off.end(), features_off.begin(),
                                features_off.end());
  return open(gpu.name, fewer);
}

Findings prove(const DeviceRequest& request, std::unique_ptr<Device>& gpu) {
  const DeviceInfo first = gpu->info();
  const Stopwatch proving;
  Findings found;
  std::optional<std::string> first_error;
  for (const Features& features_off : sets_to_drop(first)) try {
      if (!features_off.empty()) {
        gpu.reset();
        gpu = request.reopen(first, features_off);
      }
      const std::optional<std::string> wrong = find_wrong_command(request.subject, *gpu);
      log_info("{} without [{}] is {}, after {:.3f} s", first.name, fmt::join(features_off, " "),
               wrong ? "wrong in " + *wrong : "right", proving.seconds());
      if (found.wrong_command.empty()) found.wrong_command = wrong.value_or("");
      if (wrong) continue;
      found.features_off = features_off;
      if (first_error && found.wrong_command.empty()) {
        request.tell_user(fmt::format("{} does without {} this time: {}.", first.name,
                                      fmt::join(features_off, " and "), *first_error));
      }
      return found;
    } catch (const Error& error) {
      log_info("{} without [{}]: {}", first.name, fmt::join(features_off, " "), error.what());
      if (!first_error) first_error = error.what();
    }
  if (first_error) throw Error(*first_error);
  found.is_right = false;
  return found;
}

std::unique_ptr<Device> open_proven_device(std::string name, DeviceRequest request,
                                           bool may_replace) {
  for (;; name.clear()) {
    std::unique_ptr<Device> device = request.open(name, request.options);
    const DeviceInfo gpu = device->info();
    if (gpu.kind == DeviceInfo::Kind::Cpu || gpu.backend == "Reference") return device;
    check_cache_formats(request.subject.graph, request.subject.session);
    request.options.passed_over.push_back(gpu.name);

    const bool must_beat_cpu = name.empty() && gpu.kind == DeviceInfo::Kind::IntegratedGpu;
    Findings found;
    try {
      found = recall_or_prove(request, device, must_beat_cpu);
    } catch (const Error& error) {
      if (!name.empty()) throw;
      request.tell_user(fmt::format("{} is not used: {}.", gpu.name, error.what()));
      continue;
    }
    if (!found.is_right) {
      const std::string fault = fmt::format("{} ({}) gives wrong answers in {}", gpu.name,
                                            gpu.description, found.wrong_command);
      if (!may_replace) throw Error(fault);
      request.tell_user(fault + ", so it is not used. A newer driver may help.");
    } else if (must_beat_cpu && found.beats_cpu == false) {
      log_info("{} is not used: the CPU is faster", gpu.name);
    } else {
      if (!found.wrong_command.empty()) {
        request.tell_user(fmt::format(
            "{} gives wrong answers in {}, so it does without {}. A newer driver may help.",
            gpu.name, found.wrong_command, fmt::join(found.features_off, " and ")));
      }
      return device;
    }
  }
}

}  // namespace gannet
