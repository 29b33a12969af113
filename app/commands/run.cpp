#include "app/chat/speaker.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/model_names.h"

namespace gannet::app {

Subcommand run_command() {
  const auto options = std::make_shared<ReplyOptions>();
  Flags flags;
  flags.add("[PROMPT]", "As -p", [&prompt = options->prompt](const std::string& text) {
    if (text.find(' ') == text.npos && (text.ends_with(".gguf") || ModelNames().find(text))) {
      fail("'{}' is a model: name it with -m, or give the word with -p", text);
    }
    if (prompt.text) fail("'{}' is a second prompt: put all of it in one pair of quotes", text);
    prompt.text = text;
  });
  declare_reply_flags(flags, *options);
  flags.group("Prompt");
  flags.add("--messages FILE", "A chat so far, in OpenAI's form, to reply to",
            store(options->messages));
  declare_llama_flags(flags);
  return {.name = "run",
          .summary = "Answer one prompt; stdout carries the answer alone",
          .examples = {R"(gannet run "Why is the sky blue?")",
                       R"(cat notes.txt | gannet run -m model.gguf -p "Summarise")",
                       R"(gannet run -m model.gguf -no-cnv -p "Once upon a time" -n 64)",
                       R"(gannet run -p "Name a bird" -j '{"type": "string"}' --json)"},
          .flags = std::move(flags),
          .run = [options] { return answer_once(*options); },
          .is_configured = true};
}

}  // namespace gannet::app
