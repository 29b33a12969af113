#include "app/cli/command_line.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <filesystem>
#include <map>

#include "app/cli/configuration.h"
#include "app/terminal/output.h"
#include "app/version.h"

namespace gannet::app {
namespace {

// Lists each flag under all its names.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(36); }

  std::string make_option_name(const CLI::Option* option, bool positional) const override {
    const auto found = flags.find(option);
    return found == flags.end() ? Formatter::make_option_name(option, positional)
                                : found->second->spelling();
  }
  std::string make_option_usage(const CLI::Option* option) const override {
    return make_option_name(option, true);
  }
  std::string make_option_opts(const CLI::Option*) const override { return ""; }

  std::map<const CLI::Option*, const Flag*> flags;
};

void set_flag(const Flag& flag, std::string_view label, const std::string& value) {
  try {
    flag.set(value);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", label, error.what()));
  }
}

CLI::Option* declare(CLI::App& parser, const Flag& flag) {
  const bool positional = flag.names.empty();
  const std::string name = positional ? flag.value : flag.names.back();
  const std::string label = positional ? flag.value : fmt::to_string(fmt::join(flag.names, "/"));
  const CLI::callback_t take = [&flag, label](const CLI::results_t& values) {
    set_flag(flag, label, values.back());
    return true;
  };
  CLI::Option* option = parser.add_option(name, take, flag.help)->group(flag.group);
  return positional ? option->required(!flag.optional) : option->take_all()->trigger_on_parse();
}

// CLI11 has no long names with one dash, as in -ngl, and no values that are optional yet may be
// empty. So each flag reaches it as its last name and then a value, which is empty for a switch.
// They are added to `given` too.
std::vector<std::string> in_plain_form(const Subcommand& subcommand,
                                       std::span<const std::string> arguments, FlagValues& given) {
  std::vector<std::string> plain, positionals = {"--"};
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& argument = *next++;
    if (argument == "--") {
      positionals.insert(positionals.end(), next, arguments.end());
      break;
    }
    if (argument.size() < 2 || argument[0] != '-') {
      positionals.push_back(argument);
      continue;
    }
    const size_t equals = argument.find('=');
    std::string name = argument.substr(0, equals);
    std::ranges::replace(name, '_', '-');
    if (name == "-h" || name == "--help" || name == "--usage") return {"--help"};
    if (name == "--version") return {name};

    const Flag* flag = subcommand.flags.find(name);
    if (flag == nullptr) {
      throw UsageError(fmt::format("unknown flag {}: see gannet {} --help", name, subcommand.name));
    }
    std::string value;
    if (equals != std::string::npos) {
      if (flag->value.empty()) throw UsageError(name + " takes no value");
      value = argument.substr(equals + 1);
    } else if (flag->optional) {
      if (next != arguments.end() && !next->starts_with('-')) value = *next++;
    } else if (!flag->value.empty()) {
      if (next == arguments.end()) throw UsageError(name + " needs a value: " + flag->value);
      value = *next++;
    }
    plain.insert(plain.end(), {flag->names.back(), value});
    given.emplace_back(flag->names.back(), value);
  }
  if (positionals.size() > 1) plain.insert(plain.end(), positionals.begin(), positionals.end());
  return plain;
}

std::string examples_text(std::span<const std::string> examples) {
  return fmt::format("Examples:\n  {}", fmt::join(examples, "\n  "));
}

std::string overview(std::span<const Subcommand> subcommands) {
  std::string text =
      fmt::format("gannet: {}\nUsage: gannet [COMMAND] [OPTIONS]\n\nCommands:\n", program_summary);
  std::vector<std::string> examples;
  for (const Subcommand& subcommand : subcommands) {
    text += fmt::format("  {:<13}{}\n", subcommand.name, subcommand.summary);
    if (examples.size() < 4) examples.push_back(subcommand.examples.front());
  }
  return fmt::format("{}\n{}\n\n`gannet COMMAND --help` lists a command's flags.\n", text,
                     examples_text(examples));
}

// For a word that is neither a command nor a flag.
std::string advice(const std::string& word, const std::string& help_command) {
  return word.ends_with(".gguf") ? "name a model with -m" : "see " + help_command;
}

// Removes the program's name from `arguments`, and the subcommand's if it is there.
const Subcommand* take_subcommand(std::span<const Subcommand> subcommands,
                                  std::vector<std::string>& arguments, bool& is_implied) {
  // Scripts for llama.cpp expect it to expand backslashes.
  static const std::map<std::string, std::vector<std::string>> links = {
      {"llama-cli", {"chat", "--escape"}},
      {"llama-completion", {"run", "--escape"}},
      {"llama-server", {"serve"}},
      {"llama-bench", {"bench"}},
      {"llama-perplexity", {"perplexity"}},
      {"llama-quantize", {"quantize"}},
      {"llama-tokenize", {"tokenize", "--escape"}}};
  auto link = links.find(std::filesystem::path(arguments.at(0)).stem().string());
  arguments.erase(arguments.begin());
  if (link == links.end() && !arguments.empty() &&
      (arguments[0] == "cli" || arguments[0] == "completion")) {
    link = links.find("llama-" + arguments[0]);
    arguments.erase(arguments.begin());
  }
  if (link != links.end()) {
    arguments.insert(arguments.begin(), link->second.begin(), link->second.end());
  }
  const auto implied = [&] {
    is_implied = true;
    return &subcommands.front();
  };
  if (arguments.empty()) return implied();

  if (arguments.front() == "help" && arguments.size() == 2) arguments = {arguments[1], "--help"};
  const std::string first = arguments.front();
  if (first == "-h" || first == "--help" || first == "help") return nullptr;
  if (first.starts_with('-')) return implied();
  const auto named = std::ranges::find(subcommands, first, &Subcommand::name);
  if (named == subcommands.end()) {
    throw UsageError(
        fmt::format("unknown command '{}': {}", first, advice(first, "gannet --help")));
  }
  arguments.erase(arguments.begin());
  return &*named;
}

}  // namespace

const Subcommand* parse_command_line(std::span<const Subcommand> subcommands,
                                     std::vector<std::string> arguments) {
  Invocation invocation;
  const Subcommand* subcommand = take_subcommand(subcommands, arguments, invocation.is_implied);
  if (subcommand == nullptr) {
    print(overview(subcommands));
    return nullptr;
  }
  std::vector<std::pair<const Flag*, std::string>> variables;
  for (const Flag& flag : subcommand->flags.all()) {
    const char* value = std::getenv(flag.environment.c_str());
    if (value == nullptr || *value == 0) continue;
    variables.emplace_back(&flag, value);
    invocation.given.emplace_back(flag.names.back(), value);
  }
  arguments = in_plain_form(*subcommand, arguments, invocation.given);
  if (subcommand->is_configured && arguments != std::vector<std::string>{"--help"}) {
    invocation.configuration = {invocation.given, subcommands};
    invocation.configuration.apply(subcommand->flags, invocation.given);
  }
  for (const auto& [flag, value] : variables) set_flag(*flag, flag->environment, value);

  CLI::App parser(subcommand->summary, "gannet " + subcommand->name);
  const auto formatter = std::make_shared<HelpFormatter>();
  parser.formatter(formatter)->footer(examples_text(subcommand->examples));
  parser.set_version_flag("--version", fmt::format("gannet {}", version()));
  for (const Flag& flag : subcommand->flags.all()) {
    formatter->flags[declare(parser, flag)] = &flag;
  }
  try {
    parser.parse(std::vector(arguments.rbegin(), arguments.rend()));
    if (subcommand->on_parsed) subcommand->on_parsed(invocation);
    return subcommand;
  } catch (const CLI::CallForHelp&) {
    print(parser.help());
  } catch (const CLI::CallForVersion& answer) {
    print(fmt::format("{}\n", answer.what()));
  } catch (const CLI::ExtrasError&) {
    const std::string extra = parser.remaining().back();
    throw UsageError(fmt::format("unexpected argument '{}': {}", extra,
                                 advice(extra, "gannet " + subcommand->name + " --help")));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}: see gannet {} --help", error.what(), subcommand->name));
  }
  return nullptr;
}

}  // namespace gannet::app
