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
    bool plain = false;  // No line editing, even on a terminal.
    std::filesystem::path history_file;
    LineEditor::Completer completer;
  };

  MessageReader(Options options, const InterruptScope& interrupt);

  std::optional<UserInput> next();  // None when the user quits or the input ends.
  // Opens $VISUAL or $EDITOR on `text`, and returns what is saved.
  std::string edit(const std::string& text);

 private:
  InputLine read_line(const char* prompt);

  const InterruptScope& interrupt_;
  std::optional<LineEditor> editor_;
};

bool is_interactive();  // Both stdin and stdout are terminals.

}  // namespace gannet::app
