// The user's defaults for flags, overall and for each model: see docs/usage.md.
#pragma once

#include <span>

#include "app/cli/flags.h"

namespace gannet::app {

class Configuration {
 public:
  Configuration() = default;
  // Reads the file that `given` names, or else the usual one if it exists. Throws for a setting
  // that none of `commands` has.
  Configuration(const FlagValues& given, std::span<const Subcommand> commands);

  // Hands `flags` its defaults, with those for the model that `given`, or else the file, names.
  void apply(const Flags& flags, const FlagValues& given) const;

 private:
  struct Setting {
    std::string section;  // Empty if it is for every model.
    std::string name, value;
  };

  FlagValues values_for(const Flags& flags, const std::string& model) const;

  std::string path_;
  std::vector<Setting> settings_;
};

void declare_configuration_flags(Flags& flags);

// How a subcommand was asked for.
struct Invocation {
  bool is_implied = false;  // It is the default one, and the command line named none.
  FlagValues given;         // By the environment, and then the command line.
  Configuration configuration;
};

}  // namespace gannet::app
