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

struct Flag {
  std::vector<std::string> names;  // None for a positional argument. The last starts with "--".
  std::string value;               // "N", "FILE" or "on|off"; empty for a switch.
  bool optional = false;           // The value, or the positional argument, may be left out.
  std::string help;
  std::string group;        // A heading in the help; empty for a flag that is not listed there.
  std::string environment;  // A variable that is read first, as if it were this flag.
  Setter set;

  std::string spelling() const;  // "-n, --predict N".
};

class Flags {
 public:
  void group(std::string heading) { group_ = std::move(heading); }
  // `spelling` is the names and then the value, with spaces between: "-n --predict N". Brackets
  // make the value optional.
  Flag& add(std::string_view spelling, std::string help, Setter set);

  const std::vector<Flag>& all() const { return flags_; }
  const Flag* find(std::string_view name) const;

 private:
  std::string group_ = "Options";
  std::vector<Flag> flags_;
};

struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  Flags flags;
  std::function<ExitCode()> run;  // It owns what the flags' setters write to.
  // Called before `run` if this is the default subcommand, and the command line named none.
  std::function<void()> on_implied;
};

}  // namespace gannet::app
