// Windows has no signals. It calls one handler, on a thread of its own, for Ctrl+C and when the
// console closes.
#include "app/terminal/signals.h"

#include "app/exit_code.h"
#include "kernels/platform/windows/api.h"

namespace gannet::app {
namespace {

std::atomic<bool> interrupted{false}, is_ending{false};
std::atomic<int> interrupt_scopes{0}, deferrals{0};
std::atomic<SignalHandler> stop_handler{nullptr};

BOOL WINAPI on_event(DWORD event) {
  const bool is_ctrl_c = event == CTRL_C_EVENT;
  if (const SignalHandler handler = stop_handler) {
    handler(0);
  } else if (is_ctrl_c ? interrupt_scopes > 0 : deferrals > 0) {
    is_ending = is_ending || !is_ctrl_c;
    interrupted = true;
    HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
    if (!is_ctrl_c || !windows::is_console(input)) CancelIoEx(input, nullptr);
  } else {
    return FALSE;
  }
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

void handle_requests_to_stop(SignalHandler handler) { stop_handler = handler; }

InterruptScope::InterruptScope() { ++interrupt_scopes; }
InterruptScope::~InterruptScope() { --interrupt_scopes; }

std::atomic<bool>& InterruptScope::flag() const { return interrupted; }

void InterruptScope::exit_if_raised() const {
  if (interrupted) throw QuietExit{ExitCode::Interrupted};
}

DeferredTermination::DeferredTermination() { ++deferrals; }

DeferredTermination::~DeferredTermination() {
  if (--deferrals == 0 && is_ending) std::_Exit(int(ExitCode::Interrupted));
}

bool DeferredTermination::is_pending() { return is_ending; }

void hang_up() { is_ending = true; }

}  // namespace gannet::app
