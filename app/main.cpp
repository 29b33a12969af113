#include <new>

#include "app/cli/command_line.h"
#include "app/cli/options/log_options.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"
#include "engine/ranks/job.h"

namespace gannet::app {
namespace {

void report(std::string_view fault) {
  const int rank = ranks::own_rank();
  print_error(rank == 0 ? std::string(fault) : fmt::format("rank {}: {}", rank, fault));
}

ExitCode run_program(std::vector<std::string> arguments) {
  try {
    turn_signals_into_errors();
    const std::vector<Subcommand> subcommands = all_subcommands();
    const Subcommand* chosen = parse_command_line(subcommands, std::move(arguments));
    if (chosen == nullptr) return ExitCode::Success;
    start_log();
    return chosen->run();
  } catch (const QuietExit& exit) {
    return exit.code;
  } catch (const UsageError& error) {
    report(error.what());
    return ExitCode::Usage;
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return ExitCode::Failure;
}

}  // namespace
}  // namespace gannet::app

int main(int argc, char** argv) {
  const auto code = int(gannet::app::run_program({argv, argv + argc}));
  if (code == 0 || gannet::ranks::own_rank() == 0) gannet::ranks::end_job();
  return code;
}
