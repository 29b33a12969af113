#include "engine/files/convert/convert.h"

#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"

namespace gannet::app {
namespace {

constexpr std::string_view formats = "q8_0|f16|bf16|f32";

struct Options {
  std::string folder;
  std::string output;
  std::string format = "q8_0";
};

ExitCode convert_folder(const Options& options) {
  std::string output = options.output;
  if (output.empty()) {
    const auto folder =
        std::filesystem::weakly_canonical(std::filesystem::absolute(options.folder) / "");
    const auto name = (folder.has_filename() ? folder : folder.parent_path()).filename();
    output = fmt::format("{}-{}.gguf", name.string(), options.format);
    if (std::filesystem::exists(output))
      fail("{}: it exists; name it with -o to replace it", output);
  }
  const InterruptScope interrupt;  // So that the draft is removed.
  ProgressBar bar;
  convert::write_gguf(
      options.folder, output,
      {.format = find_format(options.format)->format, .progress = [&](const Progress& progress) {
         interrupt.exit_if_raised();
         show_progress(bar, progress);
       }});
  print(output + "\n");
  return ExitCode::Success;
}

}  // namespace

Subcommand convert_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("FOLDER", "With safetensors, config.json and tokenizer.json", store(options->folder));
  flags.add("-o --outfile --output FILE", "The GGUF file (default: FOLDER-TYPE.gguf, here)",
            store(options->output));
  flags.add(fmt::format("--outtype --type {}", formats), "The matrices' format (default: q8_0)",
            [&format = options->format](const std::string& name) {
              const FormatInfo* known = find_format(name);
              format = parse_choice(known != nullptr ? known->name : name, formats);
            });
  declare_output_flags(flags);
  return {.name = "convert",
          .summary = "Write a Hugging Face checkpoint as a GGUF file",
          .examples = {"gannet convert Qwen3-0.6B --type f16 -o qwen3.gguf"},
          .flags = std::move(flags),
          .run = [options] { return convert_folder(*options); }};
}

}  // namespace gannet::app
