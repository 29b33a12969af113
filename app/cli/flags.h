// Each subcommand declares its flags once. Parsing, --help, the man page and the shell completions
// all read that declaration.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/exit_code.h"

namespace gannet::app {

// Takes a flag's value, which is empty for a switch. An `Error` from it becomes a usage error.
using Setter = std::function<void(const std::string& value)>;

// Flags as they were given, in order. Each has its last name, and a switch has an empty value.
using FlagValues = std::vector<std::pair<std::string, std::string>>;

struct Flag {
  std::vector<std::string> names;  // None for a positional argument. The last starts with "--".
  std::string value;               // "N", "FILE" or "on|off"; empty for a switch.
  bool optional = false;           // The value, or the positional argument, may be left out.
  std::string help;
  std::string group;        // A heading in the help; empty for a flag that is not listed there.
  std::string environment;  // A variable that is read first, as if it were this flag.
  Setter set;

  std::string spelling() const;  // "-n, --predict N".
  // Adds it to `values`. Here a switch has a value too, and one that is off is taken out of them.
  void add_to(FlagValues& values, const std::string& text) const;
  void remove_from(FlagValues& values) const;
};

class Flags {
 public:
  void group(std::string heading) { group_ = std::move(heading); }
  // `spelling` is the names and then the value, with spaces between: "-n --predict N". Brackets
  // make the value optional.
  Flag& add(std::string_view spelling, std::string help, Setter set);

  const std::vector<Flag>& all() const { return flags_; }
  const Flag* find(std::string_view name) const;
  const Flag* find_setting(std::string name) const;  // By a name without its dashes.
  void apply(const FlagValues& values) const;        // It passes over flags that it does not have.

 private:
  std::string group_ = "Options";
  std::vector<Flag> flags_;
};

struct Invocation;

struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  Flags flags;
  std::function<ExitCode()> run;                     // It owns what the flags' setters write to.
  bool is_configured = false;                        // The configuration file gives it defaults.
  std::function<void(const Invocation&)> on_parsed;  // If set, it is called before `run`.
};

}  // namespace gannet::app
