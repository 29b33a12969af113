#pragma once

#include <optional>
#include <string>

#include "app/terminal/line_editor.h"
#include "app/terminal/signals.h"

namespace gannet::app {

struct UserInput {
  std::string text;
  bool is_command = false;
};

// Reads what the user says next: with line editing on a terminal, and else a line at a time.
class MessageReader {
 public:
  struct Options {
    bool plain = false;          // No line editing, even on a terminal.
    bool keeps_history = false;  // Between runs.
    LineEditor::Completer completer;
  };

  MessageReader(Options options, const InterruptScope& interrupt);

  std::optional<UserInput> next();  // None when the user quits or the input ends.
  // Opens $VISUAL or $EDITOR on `text`, and returns what is saved.
  std::string edit(const std::string& text);
  bool confirm(const std::string& question);  // It is no unless a person at a terminal says yes.
  void erase_from_history(const std::string& message);  // Up still recalls it in this run.

 private:
  InputLine read_line(const char* prompt);
  void remember(const std::string& text);
  void use_history_file(const std::function<void()>& use);

  const InterruptScope& interrupt_;
  std::optional<LineEditor> editor_;
  bool keeps_history_;
  bool history_failed_ = false;
};

bool is_interactive();  // Both stdin and stdout are terminals.

}  // namespace gannet::app
