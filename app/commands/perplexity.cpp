#include "engine/judging/perplexity.h"

#include <algorithm>
#include <cmath>

#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/options/prompt_source.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/loaded_model.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"
#include "engine/judging/logits_file.h"

namespace gannet::app {
namespace {

constexpr int default_chunk = 512;

struct Options {
  ModelSource model;
  HubOptions hub;
  ComputeOptions compute;
  PromptSource text;
  int chunks = -1;
  std::string reference;
  std::string logits_file;
  bool reads_logits = false;
};

ChunkedText cut_into_chunks(const gguf::File& file, const std::string& text,
                            const Options& options) {
  const int size = options.compute.session.context;
  std::vector<Token> tokens =
      Tokenizer(file.metadata(), Dialect::LlamaCpp).encode(text, {.add_special = true});
  if (tokens.size() / size < 2) {
    fail("{}: it has {} tokens, and a context of {} needs at least {}",
         options.text.files.size() == 1 ? options.text.files[0].path : "the text", tokens.size(),
         size, int64_t(size) * 2);
  }
  tokens.resize(tokens.size() / size * size);
  return {size, std::move(tokens)};
}

// The original of a model, on the same devices.
struct Original {
  Original(const gguf::File& other, const LoadedModel& loaded, const Options& options)
      : file(open_model({.path = options.reference}, {}, options.compute.changes)) {
    constexpr std::string_view tokens = "tokenizer.ggml.tokens";
    if (!std::ranges::equal(file.metadata().strings(tokens), other.metadata().strings(tokens)) ||
        read_blueprint(file).info.vocabulary_size != loaded.parts().info.vocabulary_size) {
      fail("{}: its vocabulary is not that of {}", file.name(), other.name());
    }
    model = loaded.layout().load_beside(file, options.compute.session_options());
    session.emplace(*model, options.compute.session_options());
  }

  gguf::File file;
  std::unique_ptr<Model> model;
  std::optional<Session> session;
};

void print_divergence(const Divergence& divergence) {
  print(fmt::format("Reference:      PPL = {:.4f} +/- {:.5f}\n", divergence.of_reference.value(),
                    divergence.of_reference.standard_error()));
  print(fmt::format("Mean KLD:       {:.6f} +/- {:.6f}\n", divergence.kl.value(),
                    divergence.kl.standard_error()));
  for (const auto& [name, share] : {std::pair{"Median", 0.5}, {"99%", 0.99}, {"Maximum", 1.0}}) {
    print(fmt::format("{:<16}{:.6f}\n", fmt::format("{} KLD:", name), divergence.quantile(share)));
  }
  print(fmt::format("Same top token: {:.2f}% +/- {:.2f}%\n", 100 * divergence.same_top.value(),
                    100 * divergence.same_top.standard_error()));
}

// Scores one model, and writes its predictions or compares them with others, as the options ask.
class Judge {
 public:
  explicit Judge(Options options) : options_(std::move(options)) {
    int& size = options_.compute.session.context;
    if (options_.reads_logits) size = saved_.emplace(options_.logits_file).text().chunk_size;
    if (size == 0) size = default_chunk;
    if (size < 4) throw UsageError("-c must be at least 4");
  }

  void run() {
    const std::string words = saved_ ? "" : options_.text.read(PromptSource::Input::IfNothingElse);
    if (!saved_ && words.empty() && !options_.text.given()) {
      throw UsageError("there is no text: give -f FILE");
    }
    const gguf::File file = open_model(options_.model, options_.hub, options_.compute.changes);
    const LoadedModel loaded(file, options_.compute);
    const LanguageModel model = loaded.parts();
    ChunkedText text = saved_ ? saved_->text() : cut_into_chunks(file, words, options_);
    if (options_.chunks > 0) {
      text.tokens.resize(size_t(std::min(text.chunks(), options_.chunks)) * text.chunk_size);
    }
    if (saved_ && saved_->vocabulary_size() != model.info.vocabulary_size) {
      fail("{}: it is for a vocabulary of {} tokens, not {}", options_.logits_file,
           saved_->vocabulary_size(), model.info.vocabulary_size);
    }
    std::optional<Original> original;
    if (!options_.reference.empty()) original.emplace(file, loaded, options_);
    std::optional<InterruptScope> interrupt;  // So that the draft is removed.
    if (!saved_ && !options_.logits_file.empty()) {
      interrupt.emplace();
      saving_.emplace(options_.logits_file, text, model.info.vocabulary_size);
    }
    note(fmt::format("{} chunks of {} tokens, on {}", text.chunks(), text.chunk_size,
                     describe(loaded.device())));

    for (int i = 0; i < text.chunks(); ++i) {
      const auto chunk =
          std::span(text.tokens).subspan(size_t(i) * text.chunk_size, text.chunk_size);
      if (model.tokenizer.adds_bos()) chunk[0] = model.tokenizer.bos().value_or(chunk[0]);
      score(chunk, model.session, original ? &*original->session : nullptr);
      print(fmt::format("[{}]{:.4f},", i + 1, perplexity_.value()));
      if (interrupt) interrupt->exit_if_raised();
    }
    if (saving_) saving_->commit();
    print(fmt::format("\nFinal estimate: PPL = {:.4f} +/- {:.5f}\n", perplexity_.value(),
                      perplexity_.standard_error()));
    if (original || saved_) print_divergence(divergence_);
  }

 private:
  void score(std::span<const Token> chunk, Session& session, Session* original) {
    Predictions own(session, chunk);
    std::optional<Predictions> reference;
    if (original != nullptr) reference.emplace(*original, chunk);
    for (const Token actual : chunk.subspan(first_predicted(chunk.size()))) {
      const std::span<const float> row = own.next();
      perplexity_.add(row, actual);
      if (saving_) saving_->add(row);
      if (saved_) divergence_.add(saved_->next(), row, actual, LogitsReader::floor);
      if (reference) divergence_.add(reference->next(), row, actual, -INFINITY);
    }
  }

  Options options_;
  std::optional<LogitsReader> saved_;
  std::optional<LogitsWriter> saving_;
  Perplexity perplexity_;
  Divergence divergence_;
};

ExitCode measure_perplexity(const Options& options) {
  if (is_lender()) return lend_device(options.model, options.hub, options.compute);
  if (options.chunks == 0) throw UsageError("--chunks must be positive, or -1 for all");
  if (options.reads_logits && (options.logits_file.empty() || !options.reference.empty())) {
    throw UsageError("--kl-divergence needs --kl-divergence-base, and --reference needs neither");
  }
  Judge(options).run();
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
  flags.add("--reference FILE",
            "Also compare each prediction with that of this model, the original",
            store(options->reference));
  flags.add("--save-all-logits --kl-divergence-base FILE", "Write the predictions to a file",
            store(options->logits_file));
  flags.add("--kl-divergence", "Read that file instead, with its text, and compare with it",
            assign(options->reads_logits, true));
  declare_model_flags(flags, options->model, options->hub);
  declare_compute_flags(flags, options->compute);
  declare_kernel_flags(flags, options->compute);
  declare_output_flags(flags);
  declare_llama_flags(flags);
  return {
      .name = "perplexity",
      .summary = "Score a text, as llama-perplexity does",
      .examples = {"gannet perplexity -m model.gguf -f wiki.test.raw --chunks 20",
                   "gannet perplexity -m model-q4.gguf --reference model-f16.gguf -f notes.txt"},
      .flags = std::move(flags),
      .run = [options] { return measure_perplexity(*options); }};
}

}  // namespace gannet::app
