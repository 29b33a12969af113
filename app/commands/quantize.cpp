#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/model_maker.h"

namespace gannet::app {

Subcommand quantize_command() {
  const auto options = std::make_shared<MakerOptions>();
  Flags flags;
  flags.add("IN", "A GGUF file, best in F16 or BF16, or a checkpoint's folder",
            store(options->input));
  flags.add("OUT", "The new GGUF file", store(options->output));
  flags.add("TYPE",
            "Q2_K to Q6_K (with _S, _M or _L), IQ4_XS, IQ4_NL, Q4_0 to Q8_0, F16, BF16, F32",
            [&type = options->type](const std::string& name) { type = parse_file_type(name); });
  flags.add("[THREADS]", "As -t", store(options->compute.device.threads, 0));
  flags.add("--allow-requantize", "Take matrices that are quantized already, and lose more",
            assign(options->may_requantize, true));
  declare_maker_flags(flags, *options);
  return {.name = "quantize",
          .summary = "Make a model smaller, with fewer bits for each weight",
          .examples = {"gannet quantize model-f16.gguf model-q4.gguf Q4_K_M --calibrate notes.txt"},
          .flags = std::move(flags),
          .run = [options] { return make_model(*options); }};
}

}  // namespace gannet::app
