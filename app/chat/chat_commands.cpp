// The chat's slash commands.
#include <algorithm>

#include "app/chat/chat_loop.h"
#include "app/chat/paths.h"
#include "app/chat/transcript_view.h"
#include "app/cli/values.h"
#include "app/input.h"
#include "app/model_names.h"
#include "app/terminal/clipboard.h"
#include "app/terminal/drawing/fences.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "engine/text/utf8.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

constexpr std::string_view keys_help =
    "\nEnter sends. Alt+Enter, or a \\ at the end, starts a new line.\n"
    "A paste is one message, and so is all between \"\"\" and \"\"\".\n"
    "Tab completes, Up and Ctrl+R recall, and Ctrl+X Ctrl+E opens $EDITOR.\n"
    "Ctrl+C stops a reply, and Ctrl+D quits.\n";

// A command's answer. It is kept off stdout, which in a pipe carries the model's answers alone.
void tell(std::string_view text) { print(text, Style::Plain, Stream::Err); }

// The first word, and the rest with no space around it.
std::pair<std::string, std::string> first_word(const std::string& text) {
  constexpr const char* spaces = " \t\n";
  const size_t end = text.find_first_of(spaces), rest = text.find_first_not_of(spaces, end);
  if (rest == std::string::npos) return {text.substr(0, end), ""};
  return {text.substr(0, end), text.substr(rest, text.find_last_not_of(spaces) + 1 - rest)};
}

std::string attachment(const std::string& path) {
  return fmt::format("--- File: {} ---\n{}\n\n", path, read_text(path));
}

}  // namespace

std::span<const ChatLoop::Command> ChatLoop::commands() {
  static constexpr Command table[] = {
      {"/regen", "", "Redo the last reply", &ChatLoop::regenerate},
      {"/continue", "", "Go on with a reply that was cut short", &ChatLoop::carry_on},
      {"/result", "TEXT", "Give the result of a tool that the model called",
       &ChatLoop::give_result},
      {"/undo", "", "Take back the last turn", &ChatLoop::undo},
      {"/clear", "", "Start another chat, with the same system prompt", &ChatLoop::clear},
      {"/read", "FILE", "Add a file to the next message", &ChatLoop::read},
      {"/glob", "PATTERN", "Add the files that match, such as src/**/*.h", &ChatLoop::glob},
      {"/edit", "[TEXT]", "Write the message in $EDITOR", &ChatLoop::edit},
      {"/system", "[TEXT]", "Show or set the system prompt; - removes it", &ChatLoop::system},
      {"/set", "[NAME VALUE]", "Show or change flags: /set temp 0.3; - takes one back",
       &ChatLoop::set},
      {"/think", "on|off|auto", "Whether the model reasons first", &ChatLoop::think},
      {"/model", "[NAME]", "List the models, or go on with another", &ChatLoop::model},
      {"/history", "[N]", "Show the chat, or its last N turns", &ChatLoop::history},
      {"/copy", "[code]", "Copy the last reply, or its last block of code", &ChatLoop::copy},
      {"/stats", "", "Show the context, the memory and the last rates", &ChatLoop::stats},
      {"/save", "FILE", "Save the chat as JSON, or to FILE.md as Markdown", &ChatLoop::save},
      {"/load", "FILE", "Go on with a saved chat", &ChatLoop::load},
      {"/help", "", "Show this", &ChatLoop::help},
      {"/exit", "", "Quit", &ChatLoop::quit},
  };
  return table;
}

void ChatLoop::run_command(const std::string& line) {
  auto [name, argument] = first_word(line);
  if (name == "/quit" || name == "/bye") name = "/exit";
  if (name == "/" || name == "/?") name = "/help";
  const auto table = commands();
  const auto command = std::ranges::find(table, name, &Command::name);
  if (command == table.end()) {
    fail("there is no command {}: see /help, or put a space first to send it", name);
  }
  if (!command->argument.starts_with('[') && argument.empty() != command->argument.empty()) {
    fail("{} takes {}", name, argument.empty() ? command->argument : "no argument");
  }
  (this->*command->run)(argument);
}

std::vector<std::string> ChatLoop::complete(const std::string& start) const {
  std::vector<std::string> choices;
  const auto add_paths = [&](const std::string& head) {
    for (const auto& path : complete_path(start.substr(head.size())))
      choices.push_back(head + path);
  };
  for (const Command& command : commands()) {
    const std::string head = fmt::format("{}{}", command.name, command.argument.empty() ? "" : " ");
    if (!start.starts_with(head)) {
      choices.push_back(head);
    } else if (command.argument == "FILE" || command.argument == "PATTERN") {
      add_paths(head);
    } else if (command.name == "/set") {
      for (const auto& name : ChatSetup::settable_names()) choices.push_back(head + name + " ");
    } else if (command.name == "/model") {
      const ModelNames names;
      for (const StoredModel& stored : names.all()) choices.push_back(head + stored.name);
      if (names.all().empty() || start.size() > head.size()) add_paths(head);
    } else if (command.name == "/think") {
      for (const auto& mode : split(command.argument, '|')) choices.push_back(head + mode);
    }
  }
  std::erase_if(choices, [&](const std::string& choice) { return !choice.starts_with(start); });
  return choices;
}

void ChatLoop::help(const std::string&) {
  for (const Command& command : commands()) {
    tell(fmt::format("{:<20}{}\n", fmt::format("{} {}", command.name, command.argument),
                     command.help));
  }
  tell(keys_help);
}

void ChatLoop::quit(const std::string&) { quitting_ = true; }

void ChatLoop::regenerate(const std::string&) {
  reply([&](const auto& settings, const auto& events) {
    return conversation_.regenerate(settings, events);
  });
  if (conversation_.transcript().messages.back().content != last_reply_.text) {
    note("The earlier reply is kept.");
  }
}

void ChatLoop::carry_on(const std::string&) {
  reply([&](const auto& settings, const auto& events) {
    return conversation_.carry_on(settings, events);
  });
}

// The model goes on once each of its calls has a result.
void ChatLoop::give_result(const std::string& text) {
  const std::vector<ToolCall> calls = conversation_.unanswered_calls();
  if (calls.empty()) fail("no call waits for a result");
  const Message result{.role = "tool", .content = text, .call_id = calls.front().id};
  if (calls.size() == 1) {
    return reply([&](const auto& settings, const auto& events) {
      return conversation_.tell(result, settings, events);
    });
  }
  Transcript transcript = conversation_.transcript();
  transcript.messages.push_back(result);
  conversation_.replace(std::move(transcript));
  keep_chat();
  note(fmt::format("Next, the result of {}.", calls[1].name));
}

void ChatLoop::undo(const std::string&) {
  const std::vector<Message> before = conversation_.transcript().messages;
  if (!conversation_.undo()) fail("there is no turn to take back");
  took_back_ = true;
  keep_chat();
  reader_.erase_from_history(before[conversation_.transcript().messages.size()].content);
  note(fmt::format("Took back turn {}.", conversation_.turns() + 1));
}

void ChatLoop::clear(const std::string&) {
  Transcript transcript = conversation_.transcript();
  transcript.messages.clear();
  conversation_.replace(std::move(transcript));
  attachments_.clear();
  files_ = {};  // What follows is another chat.
  source_.clear();
  note("Cleared the chat.");
}

void ChatLoop::read(const std::string& path) {
  attachments_ += attachment(typed_path(path));
  note(fmt::format("Added {} to the next message.", path));
}

void ChatLoop::glob(const std::string& pattern) {
  constexpr size_t most_files = 200;
  const std::vector<std::string> paths = matching_files(typed_path(pattern));
  if (paths.empty()) fail("no file matches {}", pattern);
  if (paths.size() > most_files) {
    fail("{} files match {}, and at most {} are read", paths.size(), pattern, most_files);
  }
  for (const std::string& path : paths) {
    try {
      read(path);
    } catch (const Error& error) {
      note(fmt::format("Skipped {}", error.what()));
    }
  }
}

void ChatLoop::edit(const std::string& text) { send(reader_.edit(text)); }

void ChatLoop::system(const std::string& text) {
  Transcript transcript = conversation_.transcript();
  if (text.empty()) return tell(transcript.system.value_or("(the template's own)") + "\n");
  transcript.system = text == "-" ? std::nullopt : std::optional(text);
  conversation_.replace(std::move(transcript));
  keep_chat();
  note(text == "-" ? "Removed the system prompt." : "Set the system prompt.");
}

void ChatLoop::set(const std::string& name_and_value) {
  if (!name_and_value.empty()) {
    const auto [name, value] = first_word(name_and_value);
    change(name, value);
    return note(value == "-" ? fmt::format("Took back {}.", name)
                             : fmt::format("Set {} to {}.", name, value.empty() ? "on" : value));
  }
  const ReplyRules& rules = speaker_->rules();
  SamplingValues values = describe(speaker_->settings().sampling);
  values["predict"] = std::to_string(rules.max_tokens.value_or(-1));
  values["reasoning-budget"] = std::to_string(rules.reasoning_budget.value_or(-1));
  values["ctx-size"] = std::to_string(speaker_->model().session.context());
  values["device"] = speaker_->device().name;
  for (const auto& [name, value] : values) tell(fmt::format("{:<20}{}\n", name, value));
  note("Any other flag of `gannet chat --help` is set likewise. Tab lists them.");
}

void ChatLoop::think(const std::string& mode) {
  change("reasoning", mode);
  note(fmt::format("Thinking is {}.", mode));
}

void ChatLoop::model(const std::string& name) {
  const ModelNames names;
  if (name.empty()) {
    const std::string current = names.name_of(speaker_->file().name());
    tell("* " + current + "\n");
    for (const StoredModel& stored : names.all()) {
      if (stored.name != current) tell("  " + stored.name + "\n");
    }
    return;
  }
  const std::string path = typed_path(name);
  std::error_code absent;
  const bool is_on_hub = std::ranges::count(path, '/') > 0 && !path.ends_with(".gguf") &&
                         !std::filesystem::exists(path, absent) && !names.find(path);
  change(is_on_hub ? "hf-repo" : "model", path);
  show_model();
}

void ChatLoop::history(const std::string& count) {
  if (conversation_.turns() == 0) fail("there is no turn yet");
  show_turns(conversation_.transcript(), count.empty() ? INT_MAX : int(parse_integer(count, 1)),
             !speaker_->options().is_raw);
}

void ChatLoop::copy(const std::string& part) {
  const std::vector<Message>& messages = conversation_.transcript().messages;
  std::string text = messages.empty() ? "" : messages.back().content;
  if (!part.empty()) {
    parse_choice(part, "code");
    text = last_code_block(text).value_or(CodeBlock()).code;
    if (text.ends_with('\n')) text.pop_back();  // Or a shell would run it as it is pasted.
  }
  if (text.empty()) fail("there is no {} to copy", part.empty() ? "reply" : "block of code");
  note(copy_to_clipboard(printable(text)) ? "Copied." : "Copied, if this terminal allows it.");
}

void ChatLoop::stats(const std::string&) {
  const LanguageModel model = speaker_->model();
  tell(fmt::format("turns    {}, of which {} no longer fit\n", conversation_.turns(),
                   conversation_.dropped_turns()));
  tell(fmt::format("context  {} of {} tokens\n", model.session.tokens().size(),
                   model.session.context()));
  tell(fmt::format("prompt   {} tokens, {} evaluated, {:.1f} t/s\n", last_reply_.prompt_tokens,
                   last_reply_.evaluated_tokens, last_reply_.prompt_rate()));
  tell(fmt::format("reply    {} tokens, {:.1f} t/s\n", last_reply_.generated_tokens,
                   last_reply_.generation_rate()));
  tell(fmt::format("drafts   {} tokens, {} accepted\n", last_reply_.drafted_tokens,
                   last_reply_.accepted_tokens));
  tell(fmt::format("memory   {} of weights, {} of state; {} resident at most\n",
                   format_bytes(double(model.info.weight_bytes)),
                   format_bytes(double(model.session.memory().total())),
                   format_bytes(double(peak_resident_bytes()))));
}

void ChatLoop::save(const std::string& path) {
  const std::string file = typed_path(path);
  const auto write = [&](bool replace_any) {
    return utf8::without_case(file).ends_with(".md")
               ? files_.write_markdown(file, conversation_.transcript(), replace_any)
               : files_.write(file, saved_form(), replace_any);
  };
  if (!write(false)) {
    if (!reader_.confirm(path + " holds another chat. Replace it?")) {
      fail("{}: it holds another chat, so it is left as it is", path);
    }
    write(true);
  }
  note(fmt::format("Saved {}.", path));
}

void ChatLoop::load(const std::string& path) {
  ChatFiles files;  // The chat so far stays in its own.
  SavedChat chat = files.read(typed_path(path));
  ChatSetup setup = setup_;
  setup.load(chat, speaker_->file().name());
  adopt(std::move(setup), std::move(chat.transcript), false);
  files_ = std::move(files);
  source_ = std::move(chat.source);
  note(fmt::format("Loaded {}: the next turn is number {}.", path, conversation_.turns() + 1));
}

}  // namespace gannet::app
