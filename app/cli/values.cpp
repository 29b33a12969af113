#include "app/cli/values.h"

#include <algorithm>
#include <optional>

#include "kernels/base/strings.h"

namespace gannet::app {
namespace {

template <typename T>
std::optional<T> number_within(std::string_view text, T least, T most) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::optional<T> value = parse_number<T>(text);
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

int64_t parse_integer(std::string_view text, int64_t least, int64_t most) {
  if (const auto value = number_within(text, least, most)) return *value;
  fail("expected a whole number from {} to {}, not '{}'", least, most, text);
}

double parse_real(std::string_view text, double least, double most) {
  if (const auto value = number_within(text, least, most)) return *value;
  fail("expected a number from {} to {}, not '{}'", least, most, text);
}

bool parse_switch(std::string_view text) {
  if (text == "on" || text == "1" || text == "true" || text == "enabled") return true;
  if (text == "off" || text == "0" || text == "false" || text == "disabled") return false;
  fail("expected on or off, not '{}'", text);
}

std::string parse_choice(std::string_view text, std::string_view choices) {
  if (std::ranges::count(split(choices, '|'), text) == 0) {
    fail("expected {}, not '{}'", choices, text);
  }
  return std::string(text);
}

std::vector<int> parse_range(std::string_view text, int least) {
  constexpr size_t most_values = 10'000;
  const size_t dash = text.find('-', 1);  // One at the start is a sign.
  const int64_t first = parse_integer(text.substr(0, dash), least);
  if (dash == text.npos) return {int(first)};

  const std::string_view rest = text.substr(dash + 1);
  const size_t sign = rest.find_first_of("+*");
  const int64_t last = parse_integer(rest.substr(0, sign), first);
  const bool multiplies = sign != rest.npos && rest[sign] == '*';
  const int64_t step =
      sign == rest.npos ? 1 : parse_integer(rest.substr(sign + 1), multiplies ? 2 : 1);
  if (multiplies && first <= 0) fail("the range '{}' must start above 0", text);

  std::vector<int> values;
  for (int64_t value = first; value <= last; value = multiplies ? value * step : value + step) {
    if (values.size() == most_values) fail("the range '{}' has over {} values", text, most_values);
    values.push_back(int(value));
  }
  return values;
}

Setter store(std::string& target) {
  return [&target](const std::string& value) { target = value; };
}

Setter store(int& target, int least) {
  return [&target, least](const std::string& value) { target = int(parse_integer(value, least)); };
}

Setter assign(bool& target, bool value) {
  return [&target, value](const std::string&) { target = value; };
}

}  // namespace gannet::app
