#pragma once

#include "app/cli/flags.h"

namespace gannet::app {

void declare_log_flags(Flags& flags);
void start_log();  // As those flags have asked.

}  // namespace gannet::app
