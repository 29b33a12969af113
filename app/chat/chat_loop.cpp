#include "app/chat/chat_loop.h"

#include <utility>

#include "app/chat/reply_view.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"

namespace gannet::app {

ChatLoop::ChatLoop(const ChatOptions& options, SavedChat start, ChatFiles files)
    : options_(options),
      speaker_(options.reply, std::move(start.rules), start.transcript.has_tools()),
      conversation_(speaker_.model(), *speaker_.chat_template(), std::move(start.transcript)),
      files_(std::move(files)),
      source_(std::move(start.source)),
      reader_({.plain = options.plain_input,
               .keeps_history = options.keeps_state(),
               .completer = [this](const std::string& typed) { return complete(typed); }},
              interrupt_) {}

ExitCode ChatLoop::run(const std::string& first_message) {
  if (is_interactive()) show_banner();
  bool failed = false;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {  // The conversation outlives it.
      print_error(error.what());
      failed = true;
    } catch (const std::bad_alloc&) {
      print_error("out of memory");
      failed = true;
    }
    if (!is_interactive()) interrupt_.exit_if_raised();
    interrupt_.flag() = false;
    if (is_interactive() && !quitting_) print("\n");
  };

  quitting_ = options_.single_turn && !first_message.empty();
  if (!first_message.empty()) attempt([&] { send(first_message); });
  while (!quitting_) {
    attempt([&] {
      const std::optional<UserInput> input = reader_.next();
      quitting_ = !input;
      if (input) input->is_command ? run_command(input->text) : send(input->text);
    });
  }
  if (took_back_ && !options_.reply.prompt_cache.empty()) conversation_.trim_session();
  speaker_.save_prompt_cache();
  if (is_interactive()) return ExitCode::Success;
  return failed ? ExitCode::Failure : incomplete_ ? ExitCode::Incomplete : ExitCode::Success;
}

void ChatLoop::show_banner() const {
  const LanguageModel model = speaker_.model();
  note(fmt::format("model    {} ({}, {}, {})",
                   std::filesystem::path(model.info.file).filename().string(),
                   model.info.architecture, format_count(double(model.info.parameters)),
                   file_type_label(speaker_.file().metadata())));
  note("device   " + describe(speaker_.device()));
  note(fmt::format("context  {} tokens", model.session.context()));
  note(fmt::format("memory   {}, and a cache that grows with the chat",
                   format_bytes(double(model.info.weight_bytes))));
  note("/help lists the commands. Ctrl+C stops a reply, and Ctrl+D quits.\n");
  if (conversation_.turns() == 0) return;
  note(fmt::format("Resumed at turn {}, after:", conversation_.turns() + 1));
  note(clip(conversation_.transcript().messages.back().content, terminal_width(Stream::Err) - 1) +
       "\n");
}

void ChatLoop::send(const std::string& text) {
  if (text.find_first_not_of(" \t\n") == std::string::npos) return;
  const int turns = conversation_.turns();
  // A message that is refused takes its files with it, or no later one could be sent.
  const std::string attachments = std::exchange(attachments_, "");
  reply([&](const auto& settings, const auto& events) {
    Reply made = conversation_.ask(attachments + text, settings, events);
    const bool unanswered = conversation_.turns() == turns;
    if (unanswered && DeferredTermination::is_pending()) keep_unanswered(attachments + text);
    return made;
  });
  if (conversation_.turns() == turns) attachments_ = attachments;
  quitting_ = options_.single_turn;
}

// It has an empty reply, which /regen can redo in the next run.
void ChatLoop::keep_unanswered(const std::string& message) {
  Transcript transcript = conversation_.transcript();
  transcript.messages.insert(transcript.messages.end(), {{"user", message}, {"assistant", ""}});
  conversation_.replace(std::move(transcript));
}

void ChatLoop::choose(ReplyRules rules, SamplingOptions sampling, bool has_tools) {
  speaker_.choose(std::move(rules), std::move(sampling), has_tools);
  conversation_.move_to(speaker_.model(), *speaker_.chat_template());
}

// With no model left the program ends, but the last turn has been saved.
void ChatLoop::replace_lost_device() {
  try {
    speaker_.reload();
  } catch (const Error& error) {
    print_error(error.what());
    throw QuietExit{ExitCode::Failure};
  }
  conversation_.move_to(speaker_.model(), *speaker_.chat_template());
}

void ChatLoop::reply(const ReplyMaker& produce) {
  const DeferredTermination until_saved;
  const auto speak = [&] {
    return speaker_.speak(interrupt_.flag(), produce, [&] { keep_chat(); });
  };
  try {
    last_reply_ = speak();
  } catch (const DeviceLost& loss) {
    note(loss.what());
    replace_lost_device();
    note(fmt::format("The chat goes on with {}, and this reply starts again.",
                     speaker_.device().name));
    last_reply_ = speak();
  }
  incomplete_ |= exit_code_of(last_reply_, options_.reply) != ExitCode::Success;
}

void ChatLoop::keep_chat() {
  if (!options_.keeps_state()) return;
  try {
    files_.keep(saved_form());
  } catch (const std::runtime_error& error) {
    print_error(fmt::format("the chat is not saved: {}", error.what()));
  }
}

SavedChat ChatLoop::saved_form() const {
  return {std::filesystem::absolute(speaker_.file().name()), speaker_.sampling().values,
          conversation_.transcript(), speaker_.rules(), source_};
}

ReplyRules rules_for(const std::string& model, const SavedChat& chat) {
  ReplyRules rules = chat.rules;
  std::error_code moved;  // A model that is no longer where it was may be this one.
  if (std::filesystem::exists(chat.model, moved) &&
      !std::filesystem::equivalent(chat.model, model, moved)) {
    rules.chat_template.reset();
    rules.biases.clear();  // They name tokens by number.
  }
  return rules;
}

}  // namespace gannet::app
