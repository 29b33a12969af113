#include <fmt/ranges.h>

#include "app/cli/options/compute_options.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/progress_bar.h"
#include "engine/state/pool.h"
#include "engine/tuning/tuner.h"
#include "models/registry.h"

namespace gannet::app {
namespace {

struct Options {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
};

ExitCode tune(const Options& options) {
  const ComputeOptions& compute = options.compute;
  std::unique_ptr<Device> gpu = open_device(compute, "tune");
  if (gpu->info().driver.empty()) fail("only a GPU has anything to tune: see `gannet devices`");
  const gguf::File file = open_model(options.model, options.hub, compute.changes, Needs::Weights);
  const Blueprint blueprint = read_blueprint(file, nullptr, compute.changes.adapters);
  check_cache_formats(blueprint.graph, compute.session);
  print(fmt::format("{} on {}\n", file.name(), describe(gpu->info())));

  ProgressBar bar;
  const auto [findings, before, after] = tune_gpu(
      {{blueprint.graph, compute.session}, compute.device, note}, std::move(gpu),
      [&](double share, const std::string& change) { bar.update("Tuning", share, change); });
  const std::string choices = to_text(findings.tuning);
  print(fmt::format("before:   {}\nafter:    {}\n", before.text(), after.text()));
  print(fmt::format("geometry: {}\n", choices.empty() ? "the usual" : choices));
  if (!findings.features_off.empty()) {
    print(fmt::format("without:  {}\n", fmt::join(findings.features_off, " ")));
  }
  return ExitCode::Success;
}

}  // namespace

Subcommand tune_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  declare_model_flags(flags, options->model, options->hub);
  declare_compute_flags(flags, options->compute);
  declare_kernel_flags(flags, options->compute);
  declare_output_flags(flags);
  return {.name = "tune",
          .summary = "Find and keep a GPU's fastest geometry and features for a model",
          .examples = {"gannet tune -m model.gguf", "gannet tune -m model.gguf -dev OpenCL0"},
          .flags = std::move(flags),
          .run = [options] { return tune(*options); }};
}

}  // namespace gannet::app
