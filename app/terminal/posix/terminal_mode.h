#pragma once

namespace gannet::app {

// While one lives, the terminal neither echoes nor edits what is typed, and brackets what is
// pasted: keys pressed during a reply wait, unchanged, for the next prompt. The terminal is put
// back also when a signal stops or ends the program.
class TerminalMode {
 public:
  TerminalMode();
  TerminalMode(const TerminalMode&) = delete;
  TerminalMode& operator=(const TerminalMode&) = delete;
  ~TerminalMode();

  // For lending the terminal to another program.
  static void leave();
  static void enter();

  // Whether the program has been suspended since the last call.
  static bool take_suspension();
};

}  // namespace gannet::app
