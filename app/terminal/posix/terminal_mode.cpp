#include "app/terminal/posix/terminal_mode.h"

#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <map>
#include <string_view>
#include <tuple>

#include "app/terminal/posix/handlers.h"

namespace gannet::app {
namespace {

constexpr int fatal_signals[] = {SIGTERM, SIGHUP, SIGQUIT, SIGABRT,
                                 SIGSEGV, SIGBUS, SIGILL,  SIGFPE};

termios original;
std::map<int, SignalHandler> earlier_handlers;  // Of the fatal signals.
std::atomic<bool> suspended{false};

// Signal handlers call this, so it makes system calls alone.
void apply(const termios& mode, std::string_view escapes) {
  const int saved_errno = errno;
  tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  std::ignore = write(STDOUT_FILENO, escapes.data(), escapes.size());
  errno = saved_errno;
}

void on_fatal_signal(int signal) {
  TerminalMode::leave();
  handle_signal(signal, earlier_handlers.at(signal));
  raise(signal);
}

void on_suspend(int) {
  TerminalMode::leave();
  raise(SIGSTOP);
  TerminalMode::enter();
  suspended = true;
}

}  // namespace

TerminalMode::TerminalMode() {
  tcgetattr(STDIN_FILENO, &original);
  for (const int signal : fatal_signals) earlier_handlers[signal] = SIG_DFL;
  for (auto& [signal, earlier] : earlier_handlers) {
    earlier = handle_unless_ignored(signal, on_fatal_signal);
  }
  enter();
}

TerminalMode::~TerminalMode() {
  leave();
  for (const auto& [signal, earlier] : earlier_handlers) handle_signal(signal, earlier);
}

void TerminalMode::leave() {
  apply(original, "\x1b[?2004l");
  handle_signal(SIGTSTP, SIG_DFL);
}

void TerminalMode::enter() {
  termios mode = original;
  mode.c_lflag &= ~(ICANON | ECHO | IEXTEN);
  mode.c_iflag &= ~(ICRNL | INLCR);
  mode.c_cc[VMIN] = 1;
  mode.c_cc[VTIME] = 0;
  handle_signal(SIGTSTP, on_suspend);
  apply(mode, "\x1b[?2004h");
}

bool TerminalMode::take_suspension() { return suspended.exchange(false); }

}  // namespace gannet::app
