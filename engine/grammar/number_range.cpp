#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "engine/grammar/json_text.h"
#include "kernels/error.h"

namespace gannet::grammar {
namespace {

constexpr size_t kFractionDigits = 15;  // Or as many as a bound has.
constexpr size_t kMaxFractionDigits = 30;

struct Decimal {
  std::string whole, fraction;
};

// The shortest decimal that reads back as `number`. Reading is monotonic, so a decimal between two
// such reads as a double between the two.
Decimal to_decimal(double number) {
  std::array<char, 400> buffer{};
  const char* end =
      std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr;
  const std::string text(buffer.cbegin(), end);
  const size_t point = std::min(text.find('.'), text.size());
  return {text.substr(0, point), text.substr(std::min(point + 1, text.size()))};
}

std::string any_of(const std::vector<std::string>& choices) {
  return fmt::format("({})", fmt::join(choices, " | "));
}

// The digit strings from `low` to `high`, which are equally long. A point stands before the last
// `fraction` digits, of which any number may be left out and count as zeros.
std::string between(std::string_view low, std::string_view high, size_t fraction) {
  if (low.empty()) return "";
  const bool low_is_free = low.find_first_not_of('0') == std::string::npos;
  const bool high_is_free = high.find_first_not_of('9') == std::string::npos;
  if (low_is_free && high_is_free) {
    if (low.size() < fraction) return fmt::format("[0-9]{{0,{}}}", low.size());
    return fmt::format("[0-9]{{{}}}", low.size() - fraction) +
           (fraction > 0 ? fmt::format(R"( ("." [0-9]{{1,{}}})?)", fraction) : "");
  }
  const std::string zeros(low.size() - 1, '0');
  const std::string nines(low.size() - 1, '9');
  std::vector<std::string> choices;
  const auto add = [&](int first, int last, std::string_view from, std::string_view to) {
    if (first > last) return;
    choices.push_back(
        fmt::format("[{}-{}] {}", char(first), char(last), between(from, to, fraction)));
  };
  if (low[0] == high[0]) {
    add(low[0], low[0], low.substr(1), high.substr(1));
  } else {
    add(low[0], low[0], low.substr(1), nines);
    add(low[0] + 1, high[0] - 1, zeros, nines);
    add(high[0], high[0], zeros, high.substr(1));
  }
  return fmt::format("({}{}){}", low.size() == fraction ? R"("." )" : "", any_of(choices),
                     low.size() <= fraction && low_is_free ? "?" : "");
}

std::string magnitudes(double low, double high, bool integers) {
  Decimal from = to_decimal(low);
  Decimal to = to_decimal(high);
  const size_t fraction =
      integers ? 0 : std::max({kFractionDigits, from.fraction.size(), to.fraction.size()});
  if (fraction > kMaxFractionDigits) fail("a bound has over {} decimal places", kMaxFractionDigits);
  from.fraction.resize(fraction, '0');
  to.fraction.resize(fraction, '0');
  std::vector<std::string> choices;
  for (size_t size = from.whole.size(); size <= to.whole.size(); ++size) {
    choices.push_back(between(
        size == from.whole.size() ? from.whole + from.fraction
                                  : "1" + std::string(size + fraction - 1, '0'),
        size == to.whole.size() ? to.whole + to.fraction : std::string(size + fraction, '9'),
        fraction));
  }
  return any_of(choices);
}

}  // namespace

std::string range_to_gbnf(double low, double high, bool integers) {
  std::vector<std::string> choices;
  if (high >= 0) choices.push_back(magnitudes(low > 0 ? low : 0, std::abs(high), integers));
  if (low < 0) {
    const double nearest = high < 0 ? -high : integers ? 1 : 0;
    choices.push_back(R"("-" )" + magnitudes(nearest, -low, integers));
  }
  return any_of(choices);
}

}  // namespace gannet::grammar
