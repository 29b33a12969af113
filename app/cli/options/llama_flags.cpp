#include "app/cli/options/llama_flags.h"

#include <algorithm>

#include "app/cli/options/log_options.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// In both tables, commas part the flags, and each is spelled as Flags::add() takes it.
constexpr std::string_view ignored[] = {
    // Attention is always fused, and the file always mapped.
    "-fa --flash-attn [MODE],-mmp --mmap [MODE],--no-mmap,--mlock,-lm --load-mode MODE",
    "-lzm --lazy-mode MODE,-dio --direct-io [MODE],-ndio --no-direct-io,--repack [MODE]",
    "--check-tensors,--no-host,--op-offload,--no-op-offload,--warmup,--no-warmup",
    // Threads are managed.
    "-tb --threads-batch N,--poll N,--poll-batch N,--prio N,--prio-batch N,--numa MODE",
    "-C --cpu-mask M,-Cb --cpu-mask-batch M,-Cr --cpu-range R,-Crb --cpu-range-batch R",
    "--cpu-strict N,--cpu-strict-batch N,-bs --backend-sampling,-np --parallel N",
    // So is memory.
    "-fit --fit [MODE],-fitt --fit-target N,-fitc --fit-ctx N,-ncmoe --n-cpu-moe N",
    "-ncffn --n-cpu-ffn N,--moe-cache-mib N,--moe-cache-cpu-share X,-sm --split-mode MODE",
    "-kvo --kv-offload,--swa-full,-dt --defrag-thold N,-cram --cache-ram N,-kvu --kv-unified",
    "-ctxcp --swa-checkpoints --ctx-checkpoints N",
    // It is always so, or has no use here.
    "--jinja,--no-jinja,--no-context-shift,--keep N,-mli --multiline-input,--prompt-cache-all",
    "--reasoning-format FORMAT,--no-skip-chat-parsing,-st --single-turn,--simple-io,-s --seed N",
    "--mirostat-lr X,--mirostat-ent X,--adaptive-decay X",
    // With no image, a projector changes nothing.
    "-mm --mmproj FILE,-mmu --mmproj-url URL,--mmproj-auto,--no-mmproj-auto --no-mmproj",
    "--mmproj-offload,--no-mmproj-offload,-mmdev --mmproj-device NAME,--image-min-tokens N",
    "--image-max-tokens N,--video-fps N,--video-timestamp-interval N,--video-ffmpeg-dir DIR",
    // Speculation adapts by itself, and a draft model shares the model's devices and settings.
    "--spec-default,--draft-min --draft-n-min --spec-draft-n-min N,--spec-draft-n-ubatch N",
    "--draft-p-min --spec-draft-p-min X,--draft-p-split --spec-draft-p-split X",
    "--spec-draft-backend-sampling,--no-spec-draft-backend-sampling,--spec-draft-sampling MODE",
    "-ctkd --cache-type-k-draft --spec-draft-type-k TYPE",
    "-td --threads-draft --spec-draft-threads N",
    "-ctvd --cache-type-v-draft --spec-draft-type-v TYPE,--prio-draft --spec-draft-prio N",
    "-tbd --threads-batch-draft --spec-draft-threads-batch N,--poll-draft --spec-draft-poll N",
    "-Cd --cpu-mask-draft --spec-draft-cpu-mask M,-Crd --cpu-range-draft --spec-draft-cpu-range R",
    "-Cbd --cpu-mask-batch-draft --spec-draft-cpu-mask-batch M",
    "--cpu-strict-draft --spec-draft-cpu-strict N,--prio-batch-draft --spec-draft-prio-batch N",
    "--cpu-strict-batch-draft --spec-draft-cpu-strict-batch N",
    "--poll-batch-draft --spec-draft-poll-batch N,-cmoed --cpu-moe-draft --spec-draft-cpu-moe",
    "-otd --override-tensor-draft --spec-draft-override-tensor RULES",
    "-ncmoed --n-cpu-moe-draft --spec-draft-ncmoe --spec-draft-n-cpu-moe N",
    "-devd --device-draft --spec-draft-device NAME",
    "-ngld --gpu-layers-draft --n-gpu-layers-draft --spec-draft-ngl N",
    "--spec-ngram-mod-n-min N,--spec-ngram-mod-n-max N,--spec-ngram-mod-n-match N",
    "--spec-ngram-simple-size-n N,--spec-ngram-simple-size-m N,--spec-ngram-simple-min-hits N",
    "--spec-ngram-map-k-size-n N,--spec-ngram-map-k-size-m N,--spec-ngram-map-k-min-hits N",
    "--spec-ngram-map-k4v-size-n N,--spec-ngram-map-k4v-size-m N,--spec-ngram-map-k4v-min-hits N",
    // The log has one form.
    "--perf,--no-perf,--log-colors [MODE],--log-prefix,--no-log-prefix,--log-timestamps",
    "--no-log-timestamps,--no-log-jsonl",
};

struct Refusal {
  std::string_view flags;
  std::string_view reason;
  std::string_view harmless_value = {};  // If there is one, the flag is accepted with it.
};

constexpr Refusal refused[] = {
    {"-rpc --rpc", "several hosts are started by mpirun"},
    {"--server-base", "gannet runs the model itself"},
    {"-nkvo --no-kv-offload", "the cache stays on its layer's device", "0"},
    {"-mg --main-gpu", "name the device with -dev", "0"},
    {"--control-vector,--control-vector-scaled,--control-vector-layer-range",
     "only LoRA adapters are applied"},
    {"--context-shift", "chat drops its oldest turns, and run stops when the context is full"},
    {"-gan --grp-attn-n,-gaw --grp-attn-w", "use --rope-scaling", "1"},
    {"-i --interactive,-if --interactive-first", "use gannet chat"},
    {"--in-prefix,--in-suffix,--in-prefix-bos",
     "the chat template frames each message, so leave it out"},
    {"--skip-chat-parsing", "reasoning is always set apart, unless -no-cnv is given"},
    {"--reasoning-preserve,--no-reasoning-preserve",
     "the template decides: see --chat-template-kwargs"},
    {"--reasoning-budget-message", "the reasoning is closed with no message"},
    {"--mirostat", "use --top-p or --min-p", "0"},
    {"--adaptive-target", "use --top-p or --min-p"},
    {"--image,--audio,--video", "the input is text alone"},
    {"-mu --model-url,-dr --docker-repo,--gpt-oss-20b-default,--gpt-oss-120b-default,"
     "--vision-gemma-4b-default,--vision-gemma-12b-default",
     "use -hf or -m"},
    {"--ple,--shard", "name the first part of a split model with -m"},
    {"-o --output-file --output", "redirect stdout, or use /save in a chat"},
    {"--log-jsonl,-ptc --print-token-count", "use --json"},
    {"--log-prompts-dir", "no log holds a prompt, but --verbose-prompt shows it"},
    {"--spec-synth-len,--spec-synth-rates", "use gannet bench --acceptance"},
    {"--ppl-stride,--hellaswag,--winogrande,--multiple-choice",
     "only perplexity and KL divergence are computed"},
};

void add_missing(Flags& flags, std::string_view list, const std::string& value, const Setter& set) {
  for (const std::string& spelling : split(list, ',')) {
    const auto is_taken = [&](const std::string& name) { return flags.find(name) != nullptr; };
    if (std::ranges::none_of(split(spelling, ' '), is_taken)) flags.add(spelling + value, "", set);
  }
}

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
  for (const std::string_view list : ignored)
    add_missing(flags, list, "", [](const std::string&) {});
  for (const Refusal& refusal : refused) {
    add_missing(flags, refusal.flags, " [VALUE]", [refusal](const std::string& value) {
      if (value.empty() || value != refusal.harmless_value)
        fail("not supported: {}", refusal.reason);
    });
  }
  flags.add("-cl --cache-list", "",
            [](const std::string&) { throw QuietExit{models_command().run()}; });
  flags.add("--completion-bash", "", [](const std::string&) {
    const Subcommand completions = completions_command();
    completions.flags.all().front().set("bash");
    throw QuietExit{completions.run()};
  });
}

}  // namespace gannet::app
