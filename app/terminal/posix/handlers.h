#pragma once

#include "app/terminal/signals.h"

namespace gannet::app {

// Returns the handler that was there. The signal interrupts system calls.
SignalHandler handle_signal(int signal, SignalHandler handler);
// Likewise, but a signal that is ignored, as under nohup, stays so.
SignalHandler handle_unless_ignored(int signal, SignalHandler handler);

}  // namespace gannet::app
