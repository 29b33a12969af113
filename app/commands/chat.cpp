#include "app/chat/chat_loop.h"
#include "app/chat/paths.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/options/llama_flags.h"

namespace gannet::app {
namespace {

// What the command line leaves unset comes from the saved chat.
Transcript resume(std::string path, ReplyOptions& options) {
  if (path.empty()) {
    path = state_folder() / last_chat_name;
    if (!std::filesystem::exists(path)) fail("there is no earlier chat to resume in {}", path);
  }
  SavedChat saved = read_saved_chat(path);
  if (options.model.path.empty() && options.model.repository.empty())
    options.model.path = saved.model;
  options.sampling.values.merge(saved.settings);
  return std::move(saved.transcript);
}

ExitCode chat(ChatOptions options) {
  ReplyOptions& reply = options.reply;
  if (is_lender()) return lend_device(reply.model, reply.hub, reply.compute);
  if (!options.resume &&
      (reply.templated == false || (options.single_turn && reply.prompt.given()))) {
    return answer_once(reply);
  }
  if (reply.templated == false)
    throw UsageError("--resume needs the template that -no-cnv turns off");
  reply.templated = true;

  Transcript transcript = options.resume ? resume(*options.resume, reply) : Transcript();
  if (reply.system) transcript.system = reply.system_prompt();
  transcript.variables.merge(reply.variables.others);
  if (reply.variables.thinking) transcript.variables.thinking = reply.variables.thinking;
  const std::string first_message = reply.prompt.read(false);
  return ChatLoop(options, std::move(transcript)).run(first_message);
}

}  // namespace

Subcommand chat_command() {
  const auto options = std::make_shared<ChatOptions>();
  Flags flags;
  flags.group("Chat");
  flags.add("--resume [FILE]", "Go on with a saved chat (default: the last one)",
            [&resume = options->resume](const std::string& path) { resume = path; });
  flags.add("-st --single-turn", "Quit after one reply", assign(options->single_turn, true));
  flags.add("--no-history", "Keep neither typed lines nor the last chat",
            assign(options->keep_history, false));
  flags.add("--simple-io", "No line editing", assign(options->plain_input, true));
  declare_reply_flags(flags, options->reply);
  declare_llama_flags(flags);
  return {.name = "chat",
          .summary = "Chat with a model (the default command)",
          .examples = {fmt::format("gannet -hf {}", default_model),
                       R"(gannet chat -m model.gguf -sys "Answer briefly." --temp 0.3)",
                       "gannet chat --resume"},
          .flags = std::move(flags),
          .run = [options] { return chat(*options); }};
}

}  // namespace gannet::app
