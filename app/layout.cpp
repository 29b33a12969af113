#include "app/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "engine/ranks/job.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "models/registry.h"

namespace gannet::app {
namespace {

std::string layer_range(ptrdiff_t first, ptrdiff_t count) {
  return count == 1 ? fmt::format("layer {}", first)
                    : fmt::format("layers {}-{}", first, first + count - 1);
}

}  // namespace

Layout::Layout(const gguf::File& file, const ComputeOptions& options, const gguf::File* head_file)
    : blueprint_(read_blueprint(file, head_file, options.changes.adapters)) {
  log_info("{}: {}, {} layers, {}", file.name(), blueprint_.info.architecture,
           blueprint_.info.layers, format_bytes(double(blueprint_.info.weight_bytes)));
  const Stopwatch opening;
  if (ranks::Channel* job = ranks::job()) {
    devices_.push_back(open_device(options, "each rank", &blueprint_.graph));
    for (int rank = 1; rank < job->size(); ++rank) {
      devices_.push_back(ranks::borrow_device(*job, rank, blueprint_.info));
    }
  } else {
    devices_ = open_devices(options, &blueprint_.graph);
  }
  choice_.chosen = int(devices_.size());
  const auto is_own_cpu = [](const auto& device) {
    return device->info().kind == DeviceInfo::Kind::Cpu && device->info().rank == 0;
  };
  choice_.cpu = int(std::ranges::find_if(devices_, is_own_cpu) - devices_.begin());
  if (choice_.cpu == choice_.chosen) devices_.push_back(gannet::open_device("CPU", options.device));
  for (const auto& device : devices_) choice_.devices.push_back(device.get());
  log_info("Opened {} in {:.3f} s", describe(first_device()), opening.seconds());

  FitOptions wanted = options.fit;
  if (const int layers = expert_layers_for(options.tensor_rules, file); layers > 0) {
    wanted.expert_layers = std::max(layers, wanted.expert_layers.value_or(0));
  }
  fit_ = gannet::fit(blueprint_, choice_, options.session_options(), wanted);
  if (!fit_.has_head) blueprint_.head.reset();
  const int asked = options.session.context;
  cuts_context_ = fit_.context < (asked > 0 ? asked : blueprint_.info.trained_context);
}

std::string Layout::text() const {
  const Placement& placement = fit_.placement;
  const std::vector<int>& layers = placement.layers;
  std::string line;
  for (int i = 0; i < int(devices_.size()); ++i) {
    std::vector<std::string> parts;
    for (auto run = layers.begin(); (run = std::find(run, layers.end(), i)) != layers.end();) {
      const auto end = std::find_if(run, layers.end(), [&](int device) { return device != i; });
      parts.push_back(layer_range(run - layers.begin(), end - run));
      run = end;
    }
    if (placement.expert_layers > 0 && placement.experts == i) {
      parts.push_back("the experts of " + layer_range(0, placement.expert_layers));
    }
    if (placement.output == i) parts.emplace_back("output");
    if (placement.output == i && fit_.has_head) parts.emplace_back("draft head");
    if (parts.empty()) continue;
    line += fmt::format("{}: {} ({}); ", devices_[i]->info().name, fmt::join(parts, ", "),
                        format_bytes(double(fit_.bytes[i])));
  }
  return line + fmt::format("context {}{}", fit_.context,
                            cuts_context_ ? ", all that there is room for" : "");
}

std::unique_ptr<Model> Layout::load() {
  const auto in_use = std::ranges::count_if(fit_.bytes, std::identity());
  if (cuts_context_ || in_use > 1 || fit_.bytes[0] == 0) note(text());
  const std::string task =
      "Loading " + std::filesystem::path(blueprint_.info.file).filename().string();
  ProgressBar bar;
  log_info("{}", text());
  const Stopwatch loading;
  auto model = std::make_unique<Model>(std::move(blueprint_), choice_.devices, fit_.placement,
                                       [&](double share) { bar.update(task, share); });
  log_info("Loaded the weights in {:.3f} s", loading.seconds());
  return model;
}

// It shares the model's devices. Threads of its own would spin while the others work.
std::unique_ptr<Model> Layout::load_beside(const gguf::File& file,
                                           const SessionOptions& session) const {
  Device* const cpu = choice_.devices[choice_.cpu];
  if (fit_.placement.output == choice_.cpu) return load_model(file, *cpu);
  Blueprint blueprint = read_blueprint(file);
  const DeviceChoice choice{{choice_.devices[fit_.placement.output], cpu}, 1, 1};
  const Placement placement =
      gannet::fit(blueprint, choice, session, {.cap = fit_.spare_bytes, .heeds_memory = false})
          .placement;
  if (const auto count = std::ranges::count(placement.layers, choice.cpu); count > 0) {
    note(fmt::format("{} layers of {} are on the CPU; a lower -c would make room.", count,
                     file.name()));
  }
  return std::make_unique<Model>(std::move(blueprint), choice.devices, placement);
}

bool is_lender() { return ranks::job() != nullptr && ranks::job()->rank() != 0; }

void lend_device(const gguf::File& file, const ComputeOptions& options) {
  const Blueprint blueprint = read_blueprint(file, nullptr, options.changes.adapters);
  const auto device = open_device(options, "each rank", &blueprint.graph);
  if (!ranks::lend_device(*ranks::job(), *device, blueprint)) throw QuietExit{ExitCode::Success};
}

ExitCode lend_device(const ModelSource& model, const HubOptions& hub,
                     const ComputeOptions& options) {
  const gguf::File file = open_model(model, hub, options.changes, Needs::Weights);
  for (;;) lend_device(file, options);
}

}  // namespace gannet::app
