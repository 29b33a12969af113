// Windows has no signals. It calls one handler, on a thread of its own, for Ctrl+C and when the
// console closes.
#include "app/terminal/signals.h"

#include "app/exit_code.h"
#include "kernels/platform/windows/api.h"

namespace gannet::app {
namespace {

std::atomic<bool> interrupted{false}, is_ending{false};
// Null where the program should just end.
std::atomic<SignalHandler> on_ctrl_c{nullptr}, on_end{nullptr};

BOOL WINAPI on_event(DWORD event) {
  const bool is_ctrl_c = event == CTRL_C_EVENT;
  const SignalHandler handler = is_ctrl_c ? on_ctrl_c : on_end;
  if (handler == nullptr) return FALSE;
  handler(0);
  // Ctrl+C itself ends a read of the console.
  HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
  if (!is_ctrl_c || !windows::is_console(input)) CancelIoEx(input, nullptr);
  // The program ends when this returns from a closing, or else after five seconds.
  if (!is_ctrl_c) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

// A write just fails, and a mapped file cannot be cut short.
void turn_signals_into_errors() {
  SetConsoleCtrlHandler(on_event, TRUE);
  SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);  // No driver from the working folder.
}

void handle_requests_to_stop(SignalHandler handler) { on_ctrl_c = on_end = handler; }

InterruptScope::InterruptScope() : previous_(on_ctrl_c.exchange([](int) { interrupted = true; })) {}
InterruptScope::~InterruptScope() { on_ctrl_c = previous_; }

std::atomic<bool>& InterruptScope::flag() const { return interrupted; }

void InterruptScope::exit_if_raised() const {
  if (interrupted) throw QuietExit{ExitCode::Interrupted};
}

DeferredTermination::DeferredTermination()
    : previous_{on_end.exchange([](int) { interrupted = is_ending = true; })} {}

DeferredTermination::~DeferredTermination() {
  on_end = previous_[0];
  if (is_ending && previous_[0] == nullptr) std::_Exit(int(ExitCode::Interrupted));
}

bool DeferredTermination::is_pending() { return is_ending; }

void hang_up() { is_ending = true; }

}  // namespace gannet::app
