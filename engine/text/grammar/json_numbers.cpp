#include "engine/text/grammar/json_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace gannet::grammar {
namespace {

constexpr size_t kFractionDigits = 15;   // Or as many as a bound has.
constexpr double kLargest = 0x1p53 - 1;  // Every reader holds integers up to here exactly.
constexpr double kSmallest = 1e-15;
constexpr double kOpenBoundGap = 1e-9;
constexpr int kMaxListedMultiples = 10'000;
constexpr int kMaxStep = 1000;  // In units of its last digit. An automaton has a state for each.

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
  return fmt::format("({})", fmt::join(choices, "|"));
}

// A regex for the digit strings from `low` to `high`, which are equally long. A point stands before
// the last `fraction` digits, of which any number may be left out and count as zeros.
std::string between(std::string_view low, std::string_view high, size_t fraction) {
  if (low.empty()) return "";
  const bool low_is_free = low.find_first_not_of('0') == std::string::npos;
  const bool high_is_free = high.find_first_not_of('9') == std::string::npos;
  if (low_is_free && high_is_free) {
    if (low.size() < fraction) return fmt::format("[0-9]{{0,{}}}", low.size());
    return fmt::format("[0-9]{{{}}}", low.size() - fraction) +
           (fraction > 0 ? fmt::format(R"((\.[0-9]{{1,{}}})?)", fraction) : "");
  }
  const std::string zeros(low.size() - 1, '0');
  const std::string nines(low.size() - 1, '9');
  std::vector<std::string> choices;
  const auto add = [&](int first, int last, std::string_view from, std::string_view to) {
    if (first > last) return;
    choices.push_back(
        fmt::format("[{}-{}]{}", char(first), char(last), between(from, to, fraction)));
  };
  if (low[0] == high[0]) {
    add(low[0], low[0], low.substr(1), high.substr(1));
  } else {
    add(low[0], low[0], low.substr(1), nines);
    add(low[0] + 1, high[0] - 1, zeros, nines);
    add(high[0], high[0], zeros, high.substr(1));
  }
  const std::string digits =
      low.size() == fraction ? R"((\.)" + any_of(choices) + ")" : any_of(choices);
  return low.size() <= fraction && low_is_free ? digits + "?" : digits;
}

std::string magnitudes(double low, double high, bool integers) {
  Decimal from = to_decimal(low);
  Decimal to = to_decimal(high);
  const size_t fraction =
      integers ? 0 : std::max({kFractionDigits, from.fraction.size(), to.fraction.size()});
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

struct Range {
  double low, high;  // Both included.
};

// The numbers in a range within ±kLargest, with no exponent.
Regex regex_of(Range range, bool integers) {
  const auto [low, high] = range;
  std::vector<std::string> choices;
  if (high >= 0) choices.push_back(magnitudes(low > 0 ? low : 0, std::abs(high), integers));
  if (low < 0) {
    const double nearest = high < 0 ? -high : integers ? 1 : std::min(-low, kSmallest);
    choices.push_back("-" + magnitudes(nearest, -low, integers));
  }
  return parse_regex("^" + any_of(choices) + "$");
}

// The least allowed number, or with a `sign` of -1 the negative of the greatest.
double limit(const std::vector<Bound>& bounds, double sign, bool integers) {
  double least = -HUGE_VAL;
  for (const auto& [value, exclusive] : bounds) {
    const double edge = sign * double(value);
    least = std::max(
        least, exclusive ? std::max(edge + kOpenBoundGap, std::nextafter(edge, HUGE_VAL)) : edge);
  }
  return integers ? std::ceil(least) : least;
}

Range range_of(const NumberShape& shape, bool integers) {
  return {limit(shape.lower, 1, integers), -limit(shape.upper, -1, integers)};
}

// The part of a range that has few enough digits to be written. It may be empty.
Range writable(Range range) {
  const auto raised = [](double low) {
    if (std::abs(low) < kSmallest) return low > 0 ? kSmallest : 0;
    return std::max(low, -kLargest);
  };
  return {raised(range.low), -raised(-range.high)};
}

// Each multiple in the range, if they are few.
std::optional<Choices> list_multiples(Range range, const Json& step, Types types) {
  const double size = step.get<double>();
  const double first = std::floor(range.low / size), count = std::ceil(range.high / size) - first;
  if (!(count <= kMaxListedMultiples)) return std::nullopt;
  Choices choices;
  for (int i = 0; i <= count; ++i) {
    const std::string text =
        fmt::format("{:.{}f}", (first + i) * size, to_decimal(size).fraction.size());
    const Json number = Json::parse(text);
    if (number >= range.low && number <= range.high && (type_of(number) & types) != 0 &&
        is_multiple(number, step)) {
      choices.push_back(
          gbnf_literal(type_of(number) == kInteger ? std::to_string(number.get<int64_t>()) : text));
    }
  }
  return choices;
}

// Multiples of 0.25 are written with two decimals, whose digits are a multiple of 25, or as
// integers.
std::optional<Automaton> multiples_of(double step, bool integers) {
  const auto [whole, fraction] = to_decimal(step);
  if (whole.size() + fraction.size() > 9) return std::nullopt;
  const int digits = std::stoi(whole + fraction);
  if (digits > kMaxStep) return std::nullopt;
  const int whole_step = digits / std::gcd(digits, int(std::pow(10, fraction.size())));
  const Automaton wholes =
      Automaton::matching(parse_regex("^[^.]*$")) & Automaton::of_multiples(whole_step);
  if (integers || fraction.empty()) return wholes;
  const Regex decimals = parse_regex(fmt::format(R"(^-?\d+\.\d{{{}}}$)", fraction.size()));
  return ~(~wholes & ~(Automaton::matching(decimals) & Automaton::of_multiples(digits)));
}

}  // namespace

bool is_possible(const NumberShape& shape, Types types) {
  const auto [low, high] = range_of(shape, types == kInteger);
  return low < high || (low == high && (types & type_of(low)) != 0);
}

std::string number_rule(GbnfWriter& writer, const NumberShape& shape, Types types) {
  const bool integers = types == kInteger;
  const bool is_free =
      shape.lower.empty() && shape.upper.empty() && shape.step == nullptr && types != kFraction;
  const Range range = writable(range_of(shape, integers));
  if (is_free || range.low > range.high) return integers ? "integer" : "number";

  const Regex regex = regex_of(range, integers);
  try {
    std::optional<Automaton> form;
    if (shape.step != nullptr) {
      if (const std::optional<Choices> few = list_multiples(range, *shape.step, types))
        return writer.rule(*few);
      form = multiples_of(shape.step->get<double>(), integers);
    } else if (types == kFraction) {
      form = Automaton::matching(parse_regex(R"(^-?\d{1,9}\.\d{0,5}[1-9]$)"));
    }
    if (form) form = *form & Automaton::matching(regex);
    return form && !form->empty() ? writer.write(*form) : writer.write(regex);
  } catch (const Automaton::TooLarge&) {
    return writer.write(regex);
  }
}

}  // namespace gannet::grammar
