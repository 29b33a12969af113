#include "app/chat/chat_loop.h"
#include "app/chat/state_folder.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// A file's name comes before an id.
std::string chat_to_resume(const std::string& name) {
  std::error_code absent;
  const bool is_id =
      name.find_first_of("./") == name.npos && !std::filesystem::exists(name, absent);
  return is_id && name != "-" ? std::filesystem::canonical(find_kept_chat(name).entry).string()
                              : name;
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
  const ReplyOptions& reply = options.reply;
  if (is_lender()) return lend_device(reply.model, reply.hub, reply.compute);
  if (options.asks_for_turns && reply.templated == false) {
    throw UsageError("-i needs the template that -no-cnv turns off");
  }
  // In `cat notes | gannet -p Summarise`, the lines are a document and not messages.
  const bool has_document =
      options.invocation.is_implied && reply.prompt.given() && stdin_is_redirected();
  options.single_turn |= has_document;
  if (!options.resume &&
      (reply.templated == false || (options.single_turn && reply.prompt.given()))) {
    return answer_once(reply, has_document ? Input::Always : Input::IfNoFile);
  }
  if (reply.templated == false)
    throw UsageError("--resume needs the template that -no-cnv turns off");

  ChatSetup setup(options.invocation);
  ChatFiles files;
  SavedChat start;
  if (options.resume) {
    const std::string path = chat_to_resume(*options.resume);
    start = files.read(path);
    files.keep_in(path);
    setup.resume(start);
  } else {
    if (options.keeps_state()) take_over_earlier_state();
    start.transcript = setup.new_transcript();
  }
  const std::string first_message = reply.prompt.read(has_document ? Input::Always : Input::Never);
  return ChatLoop(options, std::move(setup), std::move(start), std::move(files)).run(first_message);
}

}  // namespace

Subcommand chat_command() {
  const auto options = std::make_shared<ChatOptions>();
  Flags flags;
  flags.group("Chat");
  flags.add("--resume [FILE]",
            "Go on with a saved chat, or an id from `gannet chats` (default: the latest)",
            [&resume = options->resume](const std::string& path) { resume = path; });
  flags.add("-st --single-turn", "Quit after one reply", assign(options->single_turn, true));
  flags.add("--no-history", "Keep neither typed lines nor the chat",
            assign(options->keep_history, false));
  flags.add("--simple-io", "No line editing", assign(options->plain_input, true));
  declare_reply_flags(flags, options->reply);
  flags.group("");
  flags.add("-i -if --interactive-first --interactive", "", assign(options->asks_for_turns, true));
  flags.add("--context-shift", "", [](const std::string&) {});
  declare_llama_flags(flags);
  return {
      .name = "chat",
      .summary = "Chat with a model (the default command)",
      .examples = {fmt::format("gannet -hf {}", default_model),
                   R"(gannet chat -m model.gguf -sys "Answer briefly." --temp 0.3)",
                   "gannet chat --resume"},
      .flags = std::move(flags),
      .run = [options] { return chat(*options); },
      .is_configured = true,
      .on_parsed = [options](const Invocation& invocation) { options->invocation = invocation; }};
}

}  // namespace gannet::app
