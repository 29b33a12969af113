#include "app/chat/chat_loop.h"

#include <utility>

#include "app/chat/paths.h"
#include "app/input.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"

namespace gannet::app {

ChatLoop::ChatLoop(const ChatOptions& options, Transcript transcript)
    : options_(options),
      sampling_(options.reply.sampling),
      speaker_(options.reply),
      conversation_(speaker_.model(), *speaker_.chat_template(), std::move(transcript)),
      state_folder_(options.keep_history && is_interactive() ? state_folder() : ""),
      reader_({.plain = options.plain_input,
               .history_file = state_folder_.empty() ? "" : state_folder_ / "history",
               .completer = [this](const std::string& start) { return complete(start); }},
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

  if (!first_message.empty()) attempt([&] { send(first_message); });
  while (!quitting_) {
    attempt([&] {
      const std::optional<UserInput> input = reader_.next();
      quitting_ = !input;
      if (input) input->is_command ? run_command(input->text) : send(input->text);
    });
  }
  speaker_.save_prompt_cache();
  return failed && !is_interactive() ? ExitCode::Failure : ExitCode::Success;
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
    return conversation_.ask(attachments + text, settings, events);
  });
  if (conversation_.turns() == turns) attachments_ = attachments;
  quitting_ = options_.single_turn;
}

// With no model left the program ends, but the last turn has been saved.
void ChatLoop::replace_lost_device() {
  try {
    speaker_.reload();
  } catch (const Error& error) {
    print_error(error.what());
    throw QuietExit{ExitCode::Failure};
  }
  conversation_.move_to(speaker_.model());
}

void ChatLoop::reply(const ReplyMaker& produce) {
  try {
    last_reply_ = speaker_.speak(interrupt_.flag(), produce);
  } catch (const DeviceLost& loss) {
    note(loss.what());
    replace_lost_device();
    note(fmt::format("The chat goes on with {}, and this reply starts again.",
                     speaker_.device().name));
    last_reply_ = speaker_.speak(interrupt_.flag(), produce);
  }
  keep_last_chat();
}

void ChatLoop::keep_last_chat() const {
  if (state_folder_.empty() || conversation_.turns() == 0) return;
  save_chat(state_folder_ / last_chat_name, saved_form());
}

SavedChat ChatLoop::saved_form() const {
  return {std::filesystem::absolute(speaker_.file().name()), sampling_.values,
          conversation_.transcript()};
}

SavedChat read_saved_chat(const std::string& path) {
  SavedChat chat = parse_saved_chat(read_text(path), path);
  SamplingOptions checked;
  for (const auto& setting : chat.settings) {
    naming_errors(path + ": " + setting.first, [&] { checked.set(setting.first, setting.second); });
  }
  chat.settings = checked.values;
  return chat;
}

}  // namespace gannet::app
