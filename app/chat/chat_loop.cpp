#include "app/chat/chat_loop.h"

#include <utility>

#include "app/chat/reply_view.h"
#include "app/chat/transcript_view.h"
#include "app/model_names.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "engine/ranks/job.h"

namespace gannet::app {
namespace {

constexpr int turns_shown_on_resuming = 2;

std::unique_ptr<Speaker> make_speaker(const ChatSetup::Resolved& resolved, bool has_tools) {
  return std::make_unique<Speaker>(resolved.options, resolved.rules, has_tools);
}

// With no model left the program ends, but the last turn has been saved.
void load_or_quit(const std::function<void()>& load) {
  try {
    load();
  } catch (const std::exception& error) {
    print_error(error.what());
    throw QuietExit{ExitCode::Failure};
  }
}

}  // namespace

ChatLoop::ChatLoop(const ChatOptions& options, ChatSetup setup, SavedChat start, ChatFiles files)
    : options_(options),
      setup_(std::move(setup)),
      speaker_(make_speaker(setup_.resolve(), start.transcript.has_tools())),
      conversation_(speaker_->model(), *speaker_->chat_template(), std::move(start.transcript)),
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
  save_prompt_cache();
  if (is_interactive()) return ExitCode::Success;
  return failed ? ExitCode::Failure : incomplete_ ? ExitCode::Incomplete : ExitCode::Success;
}

void ChatLoop::show_model() const {
  const LanguageModel model = speaker_->model();
  note(fmt::format("model    {} ({}, {}, {})", ModelNames().name_of(model.info.file),
                   model.info.architecture, format_count(double(model.info.parameters)),
                   file_type_label(speaker_->file().metadata())));
  note("device   " + describe(speaker_->device()));
  note(fmt::format("context  {} tokens", model.session.context()));
  note(fmt::format("memory   {}, and a cache that grows with the chat",
                   format_bytes(double(model.info.weight_bytes))));
}

void ChatLoop::show_banner() const {
  show_model();
  note("/help lists the commands. Ctrl+C stops a reply, and Ctrl+D quits.\n");
  if (conversation_.turns() == 0) return;
  note(fmt::format("Resumed at turn {}, after:\n", conversation_.turns() + 1));
  if (output_settings().quiet) return;
  show_turns(conversation_.transcript(), turns_shown_on_resuming, !speaker_->options().is_raw);
  note("");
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

void ChatLoop::change(const std::string& name, const std::string& value) {
  ChatSetup setup = setup_;
  Transcript transcript = conversation_.transcript();
  const bool loads_again = setup.set(name, value, transcript);
  adopt(std::move(setup), std::move(transcript), loads_again);
  keep_chat();
}

// If it throws, the chat goes on as it was.
void ChatLoop::adopt(ChatSetup setup, Transcript transcript, bool loads_again) {
  ChatSetup::Resolved wanted = setup.resolve();
  if (loads_again) {
    load_again(wanted, transcript.has_tools());
  } else {
    speaker_->choose(std::move(wanted.options), std::move(wanted.rules), transcript.has_tools());
    conversation_.use(*speaker_->chat_template());
  }
  conversation_.replace(std::move(transcript));
  setup_ = std::move(setup);
}

// Two models may not fit at once. So the old one goes first, and comes back if the new one fails.
void ChatLoop::load_again(const ChatSetup::Resolved& wanted, bool has_tools) {
  if (ranks::has_other_ranks()) fail("the model cannot be loaded again under mpirun");
  try {
    read_blueprint(
        open_model(wanted.options.model, wanted.options.hub, wanted.options.compute.changes));
  } catch (const QuietExit&) {  // Ctrl+C during a download.
    fail("cancelled");
  }
  const auto load = [&](const ChatSetup::Resolved& resolved, bool with_tools) {
    speaker_ = make_speaker(resolved, with_tools);
    conversation_.move_to(speaker_->model(), *speaker_->chat_template());
  };
  const ChatSetup::Resolved old{speaker_->options(), speaker_->rules()};
  save_prompt_cache();
  speaker_.reset();
  try {
    load(wanted, has_tools);
  } catch (const std::exception&) {
    load_or_quit([&] { load(old, conversation_.transcript().has_tools()); });
    throw;
  }
}

void ChatLoop::save_prompt_cache() {
  if (took_back_ && !speaker_->options().prompt_cache.empty()) conversation_.trim_session();
  speaker_->save_prompt_cache();
}

void ChatLoop::replace_lost_device() {
  load_or_quit([&] { speaker_->reload(); });
  conversation_.move_to(speaker_->model(), *speaker_->chat_template());
}

void ChatLoop::reply(const ReplyMaker& produce) {
  const DeferredTermination until_saved;
  if (is_interactive()) print("\n");
  const auto speak = [&] {
    return speaker_->speak(interrupt_.flag(), produce, [&] { keep_chat(); });
  };
  try {
    last_reply_ = speak();
  } catch (const DeviceLost& loss) {
    note(loss.what());
    replace_lost_device();
    note(fmt::format("The chat goes on with {}, and this reply starts again.",
                     speaker_->device().name));
    last_reply_ = speak();
  }
  incomplete_ |= exit_code_of(last_reply_, speaker_->options()) != ExitCode::Success;
  const std::vector<Message>& messages = conversation_.transcript().messages;
  if (is_interactive() && !options_.single_turn && !messages.empty() && messages.back().is_cut) {
    note("The reply is cut short: /continue goes on with it.");
  }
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
  return {std::filesystem::absolute(speaker_->file().name()).string(), setup_.sampling(),
          conversation_.transcript(), setup_.rules(), source_};
}

}  // namespace gannet::app
