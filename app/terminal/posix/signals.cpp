#include "app/terminal/signals.h"

#include <unistd.h>

#include <csignal>
#include <string_view>
#include <tuple>

#include "app/exit_code.h"
#include "app/terminal/posix/handlers.h"

namespace gannet::app {
namespace {

std::atomic<bool> interrupted{false};
std::atomic<int> pending_signal{0};

constexpr std::array terminating_signals = {SIGTERM, SIGHUP};

void on_bus_error(int) {
  constexpr std::string_view message =
      "\ngannet: the model's file was cut short, or became unreadable, while it was in use\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(int(ExitCode::Failure));
}

void defer(int signal) {
  pending_signal = signal;
  interrupted = true;
}

}  // namespace

SignalHandler handle_signal(int signal, SignalHandler handler) {
  struct sigaction action = {}, previous = {};
  action.sa_handler = handler;
  sigaction(signal, &action, &previous);
  return previous.sa_handler;
}

SignalHandler handle_unless_ignored(int signal, SignalHandler handler) {
  const SignalHandler previous = handle_signal(signal, handler);
  if (previous == SIG_IGN) handle_signal(signal, SIG_IGN);
  return previous;
}

void turn_signals_into_errors() {
  // A handler, since child processes would inherit SIG_IGN.
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle_signal(signal, [](int) {});
  handle_signal(SIGBUS, on_bus_error);
}

void handle_requests_to_stop(SignalHandler handler) {
  for (const int signal : {SIGINT, SIGTERM}) handle_unless_ignored(signal, handler);
}

InterruptScope::InterruptScope()
    : previous_(handle_signal(SIGINT, [](int) { interrupted = true; })) {}

InterruptScope::~InterruptScope() { handle_signal(SIGINT, previous_); }

std::atomic<bool>& InterruptScope::flag() const { return interrupted; }

void InterruptScope::exit_if_raised() const {
  if (interrupted) throw QuietExit{ExitCode::Interrupted};
}

DeferredTermination::DeferredTermination() {
  for (size_t i = 0; i < previous_.size(); ++i) {
    previous_[i] = handle_unless_ignored(terminating_signals[i], defer);
  }
}

DeferredTermination::~DeferredTermination() {
  for (size_t i = 0; i < previous_.size(); ++i) handle_signal(terminating_signals[i], previous_[i]);
  if (is_pending()) raise(pending_signal);
}

bool DeferredTermination::is_pending() { return pending_signal != 0; }

void hang_up() { raise(SIGHUP); }

}  // namespace gannet::app
