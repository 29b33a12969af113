#include "app/chat/message_reader.h"

#include <random>
#include <utility>

#include "app/input.h"
#include "app/terminal/history_file.h"
#include "app/terminal/output.h"
#include "app/terminal/quotes.h"
#include "engine/files/atomic_file.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::app {
namespace {

// "/read x" is one, and "/usr/bin is full" is not.
bool looks_like_command(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n"));
  return word.starts_with('/') &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string_view::npos;
}

// Drops the triple quotes, and a newline beside each.
std::string unquoted(const std::string& text) {
  std::string_view inner = from_opening_quotes(text);
  if (inner.empty()) return text;
  std::string command = text.substr(0, text.size() - inner.size());
  inner = inner.substr(triple_quotes.size(), inner.size() - 2 * triple_quotes.size());
  if (inner.starts_with('\n')) inner.remove_prefix(1);
  if (inner.ends_with('\n')) inner.remove_suffix(1);
  return command.append(inner);
}

}  // namespace

bool is_interactive() { return stdin_is_terminal() && is_terminal(Stream::Out); }

MessageReader::MessageReader(Options options, const InterruptScope& interrupt)
    : interrupt_(interrupt), keeps_history_(options.keeps_history) {
  if (options.plain || !is_interactive() || !takes_escapes(Stream::Out)) return;
  editor_.emplace(std::move(options.completer), interrupt.flag());
  use_history_file([&] {
    for (const std::string& line : read_history()) editor_->remember(line);
  });
}

// A history that cannot be kept stops no message, and is reported once.
void MessageReader::use_history_file(const std::function<void()>& use) {
  if (!editor_ || !keeps_history_) return;
  try {
    use();
  } catch (const std::runtime_error& error) {
    if (!std::exchange(history_failed_, true)) print_error(error.what());
  }
}

void MessageReader::remember(const std::string& text) {
  if (!editor_ || text.empty()) return;
  editor_->remember(text);
  const DeferredTermination until_saved;
  use_history_file([&] { add_to_history(text); });
}

void MessageReader::erase_from_history(const std::string& message) {
  use_history_file([&] { app::erase_from_history(message); });
}

bool MessageReader::confirm(const std::string& question) {
  if (!is_interactive()) return false;
  print(question + " [y/N]\n");
  const InputLine line = read_line("> ");
  return line.kind == InputLine::Kind::Text &&
         (line.text == "y" || line.text == "Y" || line.text == "yes");
}

std::optional<UserInput> MessageReader::next() {
  UserInput input;
  bool continued = false, warned = false;
  while (true) {
    InputLine line = read_line(continued ? ". " : "> ");
    if (line.kind == InputLine::Kind::End) return continued ? std::optional(input) : std::nullopt;
    if (line.kind == InputLine::Kind::Interrupted) {
      const bool idle = !continued && line.text.empty();
      if (std::exchange(warned, idle) && idle) return std::nullopt;
      if (idle) note("Press Ctrl+C again, or Ctrl+D, to quit.");
      input = {};
      continued = false;
      continue;
    }
    line.text = utf8::clean_text(line.text, "the message");
    if (!continued) input.is_command = line.typed_start && looks_like_command(line.text);
    input.text += line.text;
    if (line.kind == InputLine::Kind::Editor) return UserInput{edit(input.text)};
    // The line editor gives a whole message. In a script's lines, quotes are text.
    const bool heeds_quotes = is_interactive() && line.typed_start;
    const bool is_quoting = heeds_quotes && has_open_quotes(input.text);
    continued = !editor_ && (is_quoting || line.text.ends_with('\\'));
    if (!continued) {
      if (heeds_quotes && !is_quoting) input.text = unquoted(input.text);
      break;
    }
    if (!is_quoting) input.text.pop_back();
    input.text += '\n';
  }
  remember(input.text);
  return input;
}

InputLine MessageReader::read_line(const char* prompt) {
  if (editor_) return editor_->read(prompt);
  if (is_interactive()) print(prompt);
  const std::optional<std::string> line = read_input_line();
  interrupt_.exit_if_raised();
  return {line ? InputLine::Kind::Text : InputLine::Kind::End, line.value_or("")};
}

std::string MessageReader::edit(const std::string& text) {
  if (!is_interactive()) fail("an editor needs a terminal");
  std::random_device random;
  const std::string name = fmt::format("gannet-{:08x}{:08x}.md", random(), random());
  const std::string path = (std::filesystem::temp_directory_path() / name).string();
  write_atomically(path, {"a message", "", true}, text);

  bool succeeded = false;
  const auto run = [&] { succeeded = run_editor(path); };
  editor_ ? editor_->lend_terminal(run) : run();
  std::string edited = read_text(path);
  if (!succeeded && !edited.empty()) fail("the editor failed; the text is in {}", path);
  std::filesystem::remove(path);
  if (!succeeded) fail("the editor failed: set EDITOR to choose another");
  print(edited + "\n");
  remember(edited);
  return edited;
}

}  // namespace gannet::app
