#include "app/cli/options/llama_flags.h"

#include <utility>

#include "app/cli/options/log_options.h"
#include "app/cli/values.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

constexpr std::string_view ignored[] = {
    "-fa --flash-attn [MODE]",
    "-mmp --mmap [MODE]",
    "--no-mmap",
    "--mlock",
    "-lm --load-mode MODE",
    "-dio --direct-io [MODE]",
    "-ndio --no-direct-io",
    "--repack [MODE]",
    "-tb --threads-batch N",
    "--poll N",
    "--prio N",
    "--numa MODE",
    "-fit --fit [MODE]",
    "-ncmoe --n-cpu-moe N",
    "-fitt --fit-target N",
    "-fitc --fit-ctx N",
    "-sm --split-mode MODE",
    "-kvo --kv-offload",
    "--swa-full",
    "-dt --defrag-thold N",
    "--check-tensors",
    "--warmup",
    "--no-warmup",
    "--jinja",
    "--no-jinja",
    "--no-context-shift",
    "--keep N",
    "--draft-min --draft-n-min --spec-draft-n-min N",
    "--draft-p-min --spec-draft-p-min X",
    "-mli --multiline-input",
    "--perf",
    "--no-perf",
    "--log-colors [MODE]",
    "--log-prefix",
    "--no-log-prefix",
    "--log-timestamps",
    "--no-log-timestamps",
    "--reasoning-format FORMAT",
    "--prompt-cache-all",
    "-st --single-turn",
    "--simple-io",
    "-s --seed N",
};

struct Refusal {
  std::string_view names;
  std::string_view reason;
  std::string_view harmless_value = {};  // If there is one, the flag is accepted with it.
};

constexpr Refusal refused[] = {
    {"-ot --override-tensor", "use -ngl, -ts or --n-cpu-moe"},
    {"-rpc --rpc", "several hosts are started by mpirun"},
    {"-nkvo --no-kv-offload", "the cache stays on its layer's device", "0"},
    {"-mg --main-gpu", "name the device with -dev", "0"},
    {"-np --parallel", "use gannet batch or gannet serve", "1"},
    {"-C --cpu-mask -Cr --cpu-range --cpu-strict", "choose cores with taskset"},
    {"--control-vector --control-vector-scaled", "only LoRA adapters are applied"},
    {"--context-shift", "chat drops its oldest turns, and run stops when the context is full"},
    {"-i --interactive -if --interactive-first --in-prefix --in-suffix --in-prefix-bos",
     "use gannet chat"},
    {"--mirostat", "use --top-p or --min-p", "0"},
    {"--mirostat-lr --mirostat-ent --adaptive-target --adaptive-decay", "use --top-p or --min-p"},
    {"-mm --mmproj --image --audio", "the input is text alone"},
    {"-mu --model-url -dr --docker-repo", "use -hf or -m"},
    {"--ppl-stride --hellaswag --winogrande --multiple-choice",
     "only perplexity and KL divergence are computed"},
};

}  // namespace

void declare_output_flags(Flags& flags) {
  flags.group("Output");
  flags.add("--log-disable", "Print no notes or progress; errors still show",
            assign(output_settings().quiet, true));
  declare_log_flags(flags);
  flags.add("-co --color [on|off|auto]", "Styles on a terminal (default: unless NO_COLOR is set)",
            [](const std::string& mode) {
              using enum OutputSettings::Colour;
              output_settings().colour = mode == "auto"                       ? Auto
                                         : mode.empty() || parse_switch(mode) ? On
                                                                              : Off;
            });
}

void declare_llama_flags(Flags& flags) {
  flags.group("");
  for (const std::string_view spelling : ignored) {
    if (flags.find(split(spelling, ' ').front()) == nullptr) {
      flags.add(spelling, "", [](const std::string&) {});
    }
  }
  for (const Refusal& refusal : refused) {
    if (flags.find(split(refusal.names, ' ').front()) != nullptr) continue;
    std::string spelling;  // A short name goes with the long one after it.
    for (const std::string& name : split(refusal.names, ' ')) {
      spelling += name + " ";
      if (!name.starts_with("--")) continue;
      flags.add(std::exchange(spelling, "") + "[VALUE]", "", [refusal](const std::string& value) {
        if (value.empty() || value != refusal.harmless_value) {
          fail("not supported: {}", refusal.reason);
        }
      });
    }
  }
}

}  // namespace gannet::app
