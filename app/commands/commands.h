#pragma once

#include <vector>

#include "app/cli/flags.h"

namespace gannet::app {

std::vector<Subcommand> all_subcommands();  // The default one first.

Subcommand chat_command();
Subcommand run_command();
Subcommand serve_command();
Subcommand batch_command();
Subcommand bench_command();
Subcommand perplexity_command();
Subcommand check_command();
Subcommand devices_command();
Subcommand tune_command();
Subcommand doctor_command();
Subcommand models_command();
Subcommand pull_command();
Subcommand rm_command();
Subcommand chats_command();
Subcommand convert_command();
Subcommand quantize_command();
Subcommand inspect_command();
Subcommand tokenize_command();
Subcommand completions_command();
Subcommand man_command();

}  // namespace gannet::app
