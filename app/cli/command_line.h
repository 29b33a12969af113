#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/cli/flags.h"

namespace gannet::app {

inline constexpr std::string_view program_summary = "run GGUF language models on a CPU or a GPU";

// Picks the subcommand, from the program's own name or the first argument, and hands each flag to
// its setter, in order: the configuration's, the environment's, then the arguments'. With neither,
// it is the first subcommand. Returns null after answering
// --help or --version.
const Subcommand* parse_command_line(std::span<const Subcommand> subcommands,
                                     std::vector<std::string> arguments);

}  // namespace gannet::app
