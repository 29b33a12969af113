#include <fmt/format.h>

#include "app/chat/reply_view.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/input.h"

namespace gannet::app {
namespace {

struct Options {
  ModelSource model;
  HubOptions hub;
  PromptSource text;
  EncodeOptions encode{.add_special = true, .parse_special = true};
  bool ids = false;
  bool show_count = false;
};

ExitCode tokenize(Options options) {
  if (!options.text.given() && stdin_is_terminal()) {
    throw UsageError("there is no text: give -p TEXT or -f FILE, or pipe it in");
  }
  options.text.binary = true;
  const std::string text = options.text.read(PromptSource::Input::IfNothingElse);
  const gguf::File file(model_file(options.model, options.hub, Needs::File));
  const Tokenizer tokenizer(file.metadata(), Dialect::LlamaCpp);
  const std::vector<Token> tokens = tokenizer.encode(text, options.encode);
  print(options.ids ? fmt::format("[{}]\n", fmt::join(tokens, ", "))
                    : list_tokens(tokenizer, tokens));
  if (options.show_count) print(fmt::format("Total number of tokens: {}\n", tokens.size()));
  return ExitCode::Success;
}

}  // namespace

Subcommand tokenize_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  declare_model_flags(flags, options->model, options->hub);
  declare_prompt_flags(flags, options->text);
  flags.add("--stdin", "Read standard input, also from a terminal",
            [&text = options->text](const std::string&) { text.files = {{"-"}}; });
  flags.add("--no-bos", "Add no BOS or EOS", assign(options->encode.add_special, false));
  flags.add("--no-parse-special", "Read the spellings of control tokens as plain text",
            assign(options->encode.parse_special, false));
  declare_output_flags(flags);
  flags.add("--ids", "Print only the ids, as a list", assign(options->ids, true));
  flags.add("--show-count", "End with the number of tokens", assign(options->show_count, true));
  return {.name = "tokenize",
          .summary = "Show a text's tokens; a file is read byte for byte",
          .examples = {R"(gannet tokenize -m model.gguf -p "Hello, world" --ids)"},
          .flags = std::move(flags),
          .run = [options] { return tokenize(*options); }};
}

}  // namespace gannet::app
