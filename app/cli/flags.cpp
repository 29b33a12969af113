#include "app/cli/flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/values.h"

namespace gannet::app {

std::string Flag::spelling() const {
  std::string text = fmt::to_string(fmt::join(names, ", "));
  if (!text.empty() && !value.empty()) text += ' ';
  return text + (optional ? "[" + value + "]" : value);
}

void Flag::add_to(FlagValues& values, const std::string& text) const {
  if (value.empty() && !text.empty() && !parse_switch(text)) return remove_from(values);
  values.emplace_back(names.back(), value.empty() ? "" : text);
}

void Flag::remove_from(FlagValues& values) const {
  std::erase_if(values, [&](const auto& given) { return given.first == names.back(); });
}

Flag& Flags::add(std::string_view spelling, std::string help, Setter set) {
  Flag flag{.help = std::move(help), .group = group_, .set = std::move(set)};
  for (const std::string& word : split(spelling, ' ')) {
    if (word.starts_with('-')) {
      flag.names.push_back(word);
    } else {
      flag.optional = word.starts_with('[');
      flag.value = flag.optional ? word.substr(1, word.size() - 2) : word;
    }
  }
  return flags_.emplace_back(std::move(flag));
}

const Flag* Flags::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      flags_, [&](const Flag& flag) { return std::ranges::count(flag.names, name) > 0; });
  return found == flags_.end() ? nullptr : &*found;
}

const Flag* Flags::find_setting(std::string name) const {
  std::ranges::replace(name, '_', '-');
  name.erase(0, name.find_first_not_of('-'));
  const Flag* flag = find("--" + name);
  return flag != nullptr ? flag : find("-" + name);
}

void Flags::apply(const FlagValues& values) const {
  for (const auto& given : values) {
    const Flag* flag = find(given.first);
    if (flag != nullptr) naming_errors(given.first, [&] { flag->set(given.second); });
  }
}

}  // namespace gannet::app
