#include "engine/execution/check.h"

#include "app/cli/options/compute_options.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "models/registry.h"

namespace gannet::app {
namespace {

struct Options {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
  CheckOptions check;
};

void print_pass(const CheckPass& pass) {
  Table table({{"command"}, {"worst error", Table::Align::Right}, {"limit"}, {"result"}});
  const auto add = [&](const std::string& name, double error, std::optional<double> limit) {
    const char* result = limit && !(error <= *limit) ? "FAIL" : "ok";
    table.add({name, fmt::format("{:.2e}", error), limit ? fmt::format("{:.1e}", *limit) : "none",
               limit ? result : ""});
  };
  for (const CommandError& worst : pass.worst) add(worst.command, worst.error, worst.limit);
  add("logits, end to end", pass.logit_error, pass.logit_limit);
  print(fmt::format("\n{}: {} outputs compared\n\n{}", pass.name, pass.compared, table.text()));
}

std::string describe_failure(const CheckPass& pass, const CheckOptions& options) {
  if (const auto& first = pass.first_failure) {
    const char* advice =
        options.allow_rounding ? "" : "; rounding may explain it: try without --strict";
    return fmt::format("command {} ({}) at position {} has an error of {:.2e}, above {:.1e}{}",
                       first->index, first->command, first->position, first->error, first->limit,
                       advice);
  }
  return fmt::format("the logits have an error of {:.2e}, above {:.1e}", pass.logit_error,
                     pass.logit_limit.value_or(0));
}

ExitCode check(Options options) {
  const ModelChanges& changes = options.compute.changes;
  const gguf::File file = open_model(options.model, options.hub, changes, Needs::Weights);
  const auto device = open_device(options.compute, "check");
  options.check.session = options.compute.session_options();
  show_status("Checking against the reference, which is slow");
  const auto load = [&](Device& on) {
    return std::make_unique<Model>(read_blueprint(file, nullptr, changes.adapters),
                                   std::vector{&on}, Placement{});
  };
  const auto passes = check_device(load, *device, options.check);

  print(fmt::format("{} on {}\n", file.name(), describe(device->info())));
  for (const CheckPass& pass : passes) print_pass(pass);
  for (const CheckPass& pass : passes) {
    if (pass.passed()) continue;
    print("\nFAIL\n");
    print_error(fmt::format("{}: on {}, {}: {}", file.name(), device->info().name, pass.name,
                            describe_failure(pass, options.check)));
    return ExitCode::Mismatch;
  }
  print("\nPASS\n");
  return ExitCode::Success;
}

}  // namespace

Subcommand check_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("-p --n-prompt N",
            fmt::format("Tokens in the batch (default: {})", options->check.batch_tokens),
            store(options->check.batch_tokens, 1));
  flags.add("-n --n-gen N",
            fmt::format("Single tokens after it (default: {})", options->check.single_tokens),
            store(options->check.single_tokens, 1));
  flags.add("--allow-rounding", "Excuse error that the rounding of inputs explains (the default)",
            assign(options->check.allow_rounding, true));
  flags.add("--strict", "Hold to fixed limits, which a right device can exceed",
            assign(options->check.allow_rounding, false));
  declare_model_flags(flags, options->model, options->hub);
  declare_compute_flags(flags, options->compute);
  declare_kernel_flags(flags, options->compute);
  declare_output_flags(flags);
  declare_llama_flags(flags);
  return {.name = "check",
          .summary = "Compare a device's every kernel with the reference, on a model",
          .examples = {"gannet check -m model.gguf -dev Vulkan0",
                       "gannet check -m model.gguf -dev CPU --cpu-isa avx2"},
          .flags = std::move(flags),
          .run = [options] { return check(*options); }};
}

}  // namespace gannet::app
