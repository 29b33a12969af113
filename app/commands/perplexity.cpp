#include "engine/generation/sampling/perplexity.h"

#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/options/prompt_source.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/loaded_model.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

constexpr int default_chunk = 512;

struct Options {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
  PromptSource text;
  int chunks = -1;
};

ExitCode measure_perplexity(Options options) {
  if (is_lender()) return lend_device(options.model, options.hub, options.compute);
  int& size = options.compute.session.context;
  if (size == 0) size = default_chunk;
  if (size < 4) throw UsageError("-c must be at least 4");
  if (options.chunks == 0) throw UsageError("--chunks must be positive, or -1 for all");
  const std::string text = options.text.read(PromptSource::Input::IfNothingElse);
  if (text.empty() && !options.text.given()) throw UsageError("there is no text: give -f FILE");

  const gguf::File file(model_file(options.model, options.hub));
  const LoadedModel loaded(file, options.compute);
  const LanguageModel model = loaded.parts();
  std::vector<Token> tokens =
      Tokenizer(file.metadata(), Dialect::LlamaCpp).encode(text, {.add_special = true});
  int chunks = int(tokens.size() / size);
  if (chunks < 2) {
    fail("{}: it has {} tokens, and a context of {} needs at least {}",
         options.text.file.value_or("the text"), tokens.size(), size, int64_t(size) * 2);
  }
  if (options.chunks > 0) chunks = std::min(chunks, options.chunks);
  note(fmt::format("{} chunks of {} tokens, on {}", chunks, size, describe(loaded.device())));

  Perplexity perplexity;
  for (int i = 0; i < chunks; ++i) {
    const std::span<Token> chunk = std::span(tokens).subspan(size_t(i) * size, size);
    if (model.tokenizer.adds_bos()) chunk[0] = model.tokenizer.bos().value_or(chunk[0]);
    perplexity.score_chunk(model.session, chunk);
    print(fmt::format("[{}]{:.4f},", i + 1, perplexity.value()));
  }
  print(fmt::format("\nFinal estimate: PPL = {:.4f} +/- {:.5f}\n", perplexity.value(),
                    perplexity.standard_error()));
  return ExitCode::Success;
}

}  // namespace

Subcommand perplexity_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  declare_prompt_flags(flags, options->text);
  declare_context_flag(flags, options->compute, "Tokens in a chunk (default: 512)");
  flags.add("--chunks N", "The most chunks to score (default: -1, all)",
            store(options->chunks, -1));
  declare_model_flags(flags, options->model, options->hub);
  declare_compute_flags(flags, options->compute);
  declare_kernel_flags(flags, options->compute);
  declare_output_flags(flags);
  declare_llama_flags(flags);
  return {.name = "perplexity",
          .summary = "Score a text, as llama-perplexity does",
          .examples = {"gannet perplexity -m model.gguf -f wiki.test.raw --chunks 20"},
          .flags = std::move(flags),
          .run = [options] { return measure_perplexity(*options); }};
}

}  // namespace gannet::app
