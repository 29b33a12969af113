#pragma once

#include <array>
#include <atomic>

namespace gannet::app {

// Makes a write fail, rather than end the program, if its pipe is closed or its file may grow no
// more. A read of a mapped file that has been cut short ends the program with a message.
void turn_signals_into_errors();

using SignalHandler = void (*)(int);

// Returns the handler that was there. The signal interrupts system calls.
SignalHandler handle_signal(int signal, SignalHandler handler);
// Likewise, but a signal that is ignored, as under nohup, stays so.
SignalHandler handle_unless_ignored(int signal, SignalHandler handler);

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
  SignalHandler previous_;
};

// While one lives, SIGTERM and SIGHUP raise that same flag, and the program ends only when the
// scope does. That leaves time to save a chat.
class DeferredTermination {
 public:
  DeferredTermination();
  DeferredTermination(const DeferredTermination&) = delete;
  DeferredTermination& operator=(const DeferredTermination&) = delete;
  ~DeferredTermination();

  static bool is_pending();

 private:
  std::array<SignalHandler, 2> previous_;
};

// A closed terminal may fail a write before its SIGHUP comes. This sends the signal now.
void hang_up();

}  // namespace gannet::app
