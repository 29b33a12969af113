// The chat's slash commands.
#include <algorithm>

#include "app/chat/chat_loop.h"
#include "app/chat/paths.h"
#include "app/cli/values.h"
#include "app/input.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "kernels/platform/memory_use.h"

namespace gannet::app {
namespace {

constexpr std::string_view keys_help =
    "\nEnter sends. Alt+Enter, or a \\ at the end, starts a new line. A paste is one message.\n"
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
      {"/result", "TEXT", "Give the result of a tool that the model called",
       &ChatLoop::give_result},
      {"/undo", "", "Take back the last turn", &ChatLoop::undo},
      {"/clear", "", "Start another chat, with the same system prompt", &ChatLoop::clear},
      {"/read", "FILE", "Add a file to the next message", &ChatLoop::read},
      {"/glob", "PATTERN", "Add the files that match, such as src/**/*.h", &ChatLoop::glob},
      {"/edit", "[TEXT]", "Write the message in $EDITOR", &ChatLoop::edit},
      {"/system", "[TEXT]", "Show or set the system prompt; - removes it", &ChatLoop::system},
      {"/set", "[NAME VALUE]", "Show or change sampling: /set temp 0.3", &ChatLoop::set},
      {"/think", "on|off|auto", "Whether the model reasons first", &ChatLoop::think},
      {"/stats", "", "Show the context, the memory and the last rates", &ChatLoop::stats},
      {"/save", "FILE", "Save the chat as JSON", &ChatLoop::save},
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
  for (const Command& command : commands()) {
    const std::string head = fmt::format("{}{}", command.name, command.argument.empty() ? "" : " ");
    if (!start.starts_with(head)) {
      choices.push_back(head);
    } else if (command.argument == "FILE" || command.argument == "PATTERN") {
      for (const auto& path : complete_path(start.substr(head.size())))
        choices.push_back(head + path);
    } else if (command.name == "/set") {
      for (const auto& setting : describe(SamplerSettings()))
        choices.push_back(head + setting.first + " ");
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
  if (name_and_value.empty()) {
    for (const auto& [name, value] : describe(speaker_.settings().sampling)) {
      tell(fmt::format("{:<20}{}\n", name, value));
    }
    return;
  }
  const auto [name, value] = first_word(name_and_value);
  SamplingOptions sampling = speaker_.sampling();
  sampling.set(name, value);
  choose(speaker_.rules(), std::move(sampling), conversation_.transcript().has_tools());
  keep_chat();
  note(fmt::format("Set {} to {}.", name, value));
}

void ChatLoop::think(const std::string& mode) {
  Transcript transcript = conversation_.transcript();
  transcript.variables.thinking = mode == "auto" ? std::nullopt : std::optional(parse_switch(mode));
  conversation_.replace(std::move(transcript));
  keep_chat();
  note(fmt::format("Thinking is {}.", mode));
}

void ChatLoop::stats(const std::string&) {
  const LanguageModel model = speaker_.model();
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
  if (!files_.write(typed_path(path), saved_form())) {
    if (!reader_.confirm(path + " holds another chat. Replace it?")) {
      fail("{}: it holds another chat, so it is left as it is", path);
    }
    files_.write(typed_path(path), saved_form(), true);
  }
  note(fmt::format("Saved {}.", path));
}

void ChatLoop::load(const std::string& path) {
  ChatFiles files;  // The chat so far stays in its own.
  SavedChat chat = files.read(typed_path(path));
  SamplingOptions sampling = speaker_.sampling();
  for (const auto& [name, value] : chat.settings) sampling.set(name, value);
  ReplyRules rules = rules_for(speaker_.file().name(), chat);
  rules.fill_from(options_.rules);
  choose(std::move(rules), std::move(sampling), chat.transcript.has_tools());
  conversation_.replace(std::move(chat.transcript));
  files_ = std::move(files);
  source_ = std::move(chat.source);
  note(fmt::format("Loaded {}: the next turn is number {}.", path, conversation_.turns() + 1));
}

}  // namespace gannet::app
