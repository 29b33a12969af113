#pragma once

#include <atomic>

namespace gannet::app {

// Makes a write to a closed pipe fail, rather than end the program.
void survive_closed_pipes();

// While one lives, Ctrl+C raises a flag in place of ending the program. Blocked reads return.
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  std::atomic<bool>& flag() const;
  void exit_if_raised() const;  // Throws `QuietExit`.

 private:
  void (*previous_)(int);
};

using SignalHandler = void (*)(int);

// Returns the handler that was there. The signal interrupts system calls.
SignalHandler handle_signal(int signal, SignalHandler handler);

}  // namespace gannet::app
