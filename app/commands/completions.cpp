#include <fmt/format.h>

#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// The two scripts pick the same words: they differ in how a shell is told of them.
struct Shell {
  std::string_view start;  // Sets `command`, `previous`, `current` and `index`, which is 1 for the
                           // first argument.
  std::string_view end;
  std::string_view offer_words;
  std::string_view offer_files;
};

constexpr Shell bash = {
    R"sh(_gannet() {
  local command=${COMP_WORDS[1]} index=$COMP_CWORD previous=$3 current=$2
)sh",
    "}\ncomplete -F _gannet gannet\n",
    R"sh(mapfile -t COMPREPLY < <(compgen -W "{}" -- "$current"))sh", "compopt -o default"};

constexpr Shell zsh = {
    R"sh(#compdef gannet
_gannet() {
  local command=$words[2] index=$((CURRENT - 1)) previous=$words[CURRENT-1] current=$PREFIX
)sh",
    "}\nif [[ $funcstack[1] == _gannet ]]; then _gannet; else compdef _gannet gannet; fi\n",
    "compadd -- {}", "_files"};

std::string offer(const Shell& shell, const std::vector<std::string>& words) {
  return fmt::format(fmt::runtime(shell.offer_words), fmt::join(words, " "));
}

std::string offer_value(const Shell& shell, const std::string& value) {
  if (value.starts_with("FILE") || value == "FOLDER" || value == "OTHER")
    return std::string(shell.offer_files);
  if (value.find('|') == std::string::npos) return ":";
  return offer(shell, split(value.substr(0, value.find(',')), '|'));
}

std::string subcommand_case(const Shell& shell, const Subcommand& subcommand, bool is_default) {
  std::vector<std::string> names = {"--help"};
  std::string values, positional;
  for (const Flag& flag : subcommand.flags.all()) {
    if (flag.group.empty()) continue;
    names.insert(names.end(), flag.names.begin(), flag.names.end());
    if (flag.names.empty()) {
      positional = offer_value(shell, flag.value);
    } else if (!flag.value.empty()) {
      values += fmt::format("        {}) {}; return ;;\n", fmt::join(flag.names, "|"),
                            offer_value(shell, flag.value));
    }
  }
  const std::string flags = offer(shell, names);
  return fmt::format(
      "    {}{})\n      case $previous in\n{}      esac\n      {} ;;\n", subcommand.name,
      is_default ? "|-*" : "", values,
      positional.empty()
          ? flags
          : fmt::format("if [[ $current == -* ]]; then {}; else {}; fi", flags, positional));
}

std::string script(const Shell& shell) {
  std::vector<std::string> names;
  std::string cases;
  for (const Subcommand& subcommand : all_subcommands()) {
    cases += subcommand_case(shell, subcommand, names.empty());
    names.push_back(subcommand.name);
  }
  return fmt::format(
      "{}  if [[ $index == 1 && $current != -* ]]; then {}; return; fi\n"
      "  case $command in\n{}  esac\n{}",
      shell.start, offer(shell, names), cases, shell.end);
}

}  // namespace

Subcommand completions_command() {
  const auto shell = std::make_shared<std::string>();
  Flags flags;
  flags.add("bash|zsh", "The shell",
            [shell](const std::string& name) { *shell = parse_choice(name, "bash|zsh"); });
  return {.name = "completions",
          .summary = "Print a completion script for bash or zsh",
          .examples = {"source <(gannet completions bash)"},
          .flags = std::move(flags),
          .run = [shell] {
            print(script(*shell == "bash" ? bash : zsh));
            return ExitCode::Success;
          }};
}

}  // namespace gannet::app
