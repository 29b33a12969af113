#pragma once

#include "app/cli/flags.h"

namespace gannet::app {

// --log-disable and --color.
void declare_output_flags(Flags& flags);

// Adds the flags of llama.cpp that `flags` lacks. Those that change nothing here are accepted, and
// those that ask for what gannet cannot do are refused by name. docs/llama-cpp.md lists both.
void declare_llama_flags(Flags& flags);

}  // namespace gannet::app
