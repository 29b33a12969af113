#include "app/commands/commands.h"

namespace gannet::app {

std::vector<Subcommand> all_subcommands() {
  return {chat_command(),    run_command(),        serve_command(),       batch_command(),
          chats_command(),   models_command(),     pull_command(),        rm_command(),
          bench_command(),   perplexity_command(), check_command(),       devices_command(),
          tune_command(),    doctor_command(),     convert_command(),     quantize_command(),
          inspect_command(), tokenize_command(),   completions_command(), man_command()};
}

}  // namespace gannet::app
