#include <new>

#include "app/cli/command_line.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"

namespace gannet::app {
namespace {

ExitCode run_program(std::vector<std::string> arguments) {
  try {
    survive_closed_pipes();
    const std::vector<Subcommand> subcommands = all_subcommands();
    const Subcommand* chosen = parse_command_line(subcommands, std::move(arguments));
    return chosen == nullptr ? ExitCode::Success : chosen->run();
  } catch (const QuietExit& exit) {
    return exit.code;
  } catch (const UsageError& error) {
    print_error(error.what());
    return ExitCode::Usage;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return ExitCode::Failure;
}

}  // namespace
}  // namespace gannet::app

int main(int argc, char** argv) { return int(gannet::app::run_program({argv, argv + argc})); }
