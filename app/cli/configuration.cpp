#include "app/cli/configuration.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <sstream>

#include "app/cli/options/model_source.h"
#include "app/input.h"
#include "app/model_names.h"
#include "engine/text/utf8.h"
#include "kernels/platform/folders.h"

namespace gannet::app {
namespace {

// Each value stays whole, whatever commas, dots or hash signs it has: read_text() lets no zero byte
// through.
std::vector<CLI::ConfigItem> parse(const std::string& text) {
  CLI::ConfigBase parser;
  parser.comment('\0')->arrayBounds('\1', '\2')->arrayDelimiter('\0')->parentSeparator('\0');
  std::istringstream lines(text);
  return parser.from_config(lines);
}

// What a section's heading is looked for in: the model's name, but not its folders.
std::string names_of_model(const FlagValues& values) {
  const auto chosen = std::find_if(values.rbegin(), values.rend(), [](const auto& value) {
    return value.first == "--model" || value.first == "--hf-repo";
  });
  if (chosen == values.rend()) return std::string(default_model);
  if (chosen->first == "--hf-repo") return chosen->second;
  const std::filesystem::path path = model_file({.path = chosen->second}, {});
  return ModelNames().name_of(path) + "\n" + path.filename().string();
}

}  // namespace

Configuration::Configuration(const FlagValues& given, std::span<const Subcommand> commands) {
  std::error_code absent;
  const std::filesystem::path usual = user_config_folder() / "gannet/config.ini";
  if (usual.is_absolute() && std::filesystem::exists(usual, absent)) path_ = usual.string();
  for (const auto& [name, value] : given) {
    if (name == "--config" || name == "--no-config") path_ = value;
  }
  if (path_.empty()) return;

  for (const CLI::ConfigItem& item : parse(read_text(path_))) {
    const auto has_it = [&](const Subcommand& command) {
      return command.is_configured && command.flags.find_setting(item.name) != nullptr;
    };
    for (const std::string& value : item.inputs) {  // A section's start and end have none.
      if (item.name == "version") {
        if (value != "1") fail("{}: it has version {}, and this gannet reads 1", path_, value);
      } else if (std::ranges::none_of(commands, has_it)) {
        fail("{}: there is no flag named '{}'", path_, item.name);
      } else {
        settings_.push_back({item.parents.empty() ? "" : utf8::without_case(item.parents[0]),
                             item.name, expand_home(value).string()});
      }
    }
  }
}

FlagValues Configuration::values_for(const Flags& flags, const std::string& model) const {
  FlagValues values;
  for (const Setting& setting : settings_) {
    const Flag* flag = flags.find_setting(setting.name);
    if (flag == nullptr || model.find(setting.section) == model.npos) continue;
    naming_errors(setting.name, [&] { flag->add_to(values, setting.value); });
  }
  return values;
}

void Configuration::apply(const Flags& flags, const FlagValues& given) const {
  const auto values_for_model = [&](const std::string& model) {
    return naming_errors(path_, [&] { return values_for(flags, model); });
  };
  FlagValues values = values_for_model("");
  if (std::ranges::count(settings_, "", &Setting::section) < std::ssize(settings_)) {
    values.insert(values.end(), given.begin(), given.end());
    values = values_for_model(utf8::without_case(names_of_model(values)));
  }
  naming_errors(path_, [&] { flags.apply(values); });
}

void declare_configuration_flags(Flags& flags) {
  const Setter read_earlier = [](const std::string&) {
  };  // By Configuration, before any flag is set.
  flags.group("Defaults");
  flags.add("--config FILE", "Defaults for flags (default: ~/.config/gannet/config.ini)",
            read_earlier);
  flags.add("--no-config", "Read no such file", read_earlier);
}

}  // namespace gannet::app
