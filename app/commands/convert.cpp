#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/model_maker.h"

namespace gannet::app {

Subcommand convert_command() {
  const auto options = std::make_shared<MakerOptions>();
  Flags flags;
  flags.add("FOLDER", "With safetensors, config.json and tokenizer.json, or a PEFT adapter",
            store(options->input));
  flags.add("-o --outfile --output FILE", "The GGUF file (default: FOLDER-TYPE.gguf, here)",
            store(options->output));
  flags.add("--outtype --type TYPE", "Q8_0 (the default), F16, Q4_K_M or another of `quantize`'s",
            [&type = options->type](const std::string& name) { type = parse_file_type(name); });
  flags.add("--base FOLDER", "For an adapter: where its model's config.json is",
            store(options->base));
  declare_maker_flags(flags, *options);
  const auto run = [options] {
    if (const std::string& folder = options->input; !std::filesystem::is_directory(folder)) {
      fail("{}: {}", folder,
           std::filesystem::exists(folder) ? "give the model's folder, not a file"
                                           : "no such folder");
    }
    return make_model(*options);
  };
  return {.name = "convert",
          .summary = "Write a Hugging Face checkpoint as a GGUF file",
          .examples = {"gannet convert Qwen3-0.6B --type f16 -o qwen3.gguf",
                       "gannet convert Qwen3-0.6B --type q4_k_m --calibrate notes.txt"},
          .flags = std::move(flags),
          .run = run};
}

}  // namespace gannet::app
