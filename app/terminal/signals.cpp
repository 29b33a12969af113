#include "app/terminal/signals.h"

#include <csignal>

#include "app/exit_code.h"

namespace gannet::app {
namespace {

std::atomic<bool> interrupted{false};

}  // namespace

SignalHandler handle_signal(int signal, SignalHandler handler) {
  struct sigaction action = {}, previous = {};
  action.sa_handler = handler;
  sigaction(signal, &action, &previous);
  return previous.sa_handler;
}

// A handler, since child processes would inherit SIG_IGN.
void survive_closed_pipes() {
  handle_signal(SIGPIPE, [](int) {});
}

InterruptScope::InterruptScope()
    : previous_(handle_signal(SIGINT, [](int) { interrupted = true; })) {}

InterruptScope::~InterruptScope() { handle_signal(SIGINT, previous_); }

std::atomic<bool>& InterruptScope::flag() const { return interrupted; }

void InterruptScope::exit_if_raised() const {
  if (interrupted) throw QuietExit{ExitCode::Interrupted};
}

}  // namespace gannet::app
