#include "app/chat/chat_input.h"
#include "app/chat/chat_loop.h"
#include "app/chat/state_folder.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// What the command line leaves unset comes from the saved chat.
SavedChat resume(ChatOptions& options, ChatFiles& files) {
  const std::string path = options.resume->empty() ? latest_chat().string() : *options.resume;
  SavedChat saved = files.read(path);
  files.keep_in(path);
  ModelSource& model = options.reply.model;
  if (model.path.empty() && model.repository.empty()) model.path = saved.model;
  options.reply.sampling.values.merge(saved.settings);
  model = {.path = model_file(model, options.reply.hub)};
  saved.rules = rules_for(model.path, saved);
  return saved;
}

void take_over_earlier_state() {
  try {
    take_over_last_chat();
  } catch (const Error& error) {  // The chat says so again if it cannot be saved.
    note(error.what());
  }
}

ExitCode chat(ChatOptions options) {
  using Input = PromptSource::Input;
  ReplyOptions& reply = options.reply;
  if (is_lender()) return lend_device(reply.model, reply.hub, reply.compute);
  // In `cat notes | gannet -p Summarise`, the lines are a document and not messages.
  const bool has_document = options.implied && reply.prompt.given() && stdin_is_redirected();
  options.single_turn |= has_document;
  if (!options.resume &&
      (reply.templated == false || (options.single_turn && reply.prompt.given()))) {
    return answer_once(reply, has_document ? Input::Always : Input::IfNoFile);
  }
  if (reply.templated == false)
    throw UsageError("--resume needs the template that -no-cnv turns off");
  reply.templated = true;

  options.rules = reply.read_rules();
  ChatFiles files;
  if (!options.resume && options.keeps_state()) take_over_earlier_state();
  SavedChat start = options.resume ? resume(options, files) : SavedChat();
  const ReplyRules saved_rules = std::exchange(start.rules, options.rules);
  start.rules.fill_from(saved_rules);
  Transcript& transcript = start.transcript;
  if (reply.system) transcript.system = reply.system_prompt();
  if (!reply.tools.empty()) transcript.tools.tools = read_tools_file(reply.tools);
  transcript.variables.merge(reply.variables.others);
  if (reply.variables.thinking) transcript.variables.thinking = reply.variables.thinking;
  const std::string first_message = reply.prompt.read(has_document ? Input::Always : Input::Never);
  return ChatLoop(options, std::move(start), std::move(files)).run(first_message);
}

}  // namespace

Subcommand chat_command() {
  const auto options = std::make_shared<ChatOptions>();
  Flags flags;
  flags.group("Chat");
  flags.add("--resume [FILE]", "Go on with a saved chat (default: the latest)",
            [&resume = options->resume](const std::string& path) { resume = path; });
  flags.add("-st --single-turn", "Quit after one reply", assign(options->single_turn, true));
  flags.add("--no-history", "Keep neither typed lines nor the chat",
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
          .run = [options] { return chat(*options); },
          .on_implied = [options] { options->implied = true; }};
}

}  // namespace gannet::app
