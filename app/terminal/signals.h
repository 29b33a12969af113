#pragma once

#include <array>
#include <atomic>

namespace gannet::app {

// Call this first. It makes a write fail, rather than end the program, if its pipe is closed or its
// file may grow no more. A read of a mapped file that has been cut short ends the program with a
// message.
void turn_signals_into_errors();

using SignalHandler = void (*)(int);

// From now on Ctrl+C and a request to end call this, in place of ending the program.
void handle_requests_to_stop(SignalHandler handler);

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
  SignalHandler previous_ = nullptr;
};

// While one lives, a request to end, or the closing of the terminal, raises that same flag, and the
// program ends only when the scope does. That leaves time to save a chat.
class DeferredTermination {
 public:
  DeferredTermination();
  DeferredTermination(const DeferredTermination&) = delete;
  DeferredTermination& operator=(const DeferredTermination&) = delete;
  ~DeferredTermination();

  static bool is_pending();

 private:
  std::array<SignalHandler, 2> previous_{};
};

// A closed terminal may fail a write before its SIGHUP comes. This sends the signal now.
void hang_up();

}  // namespace gannet::app
