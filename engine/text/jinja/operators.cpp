#include "engine/text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/builtins.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"
#include "kernels/base/error.h"

namespace gannet::jinja {
namespace {

// Python rounds a quotient down, so a remainder has the divisor's sign.
int64_t calculate_integers(std::string_view sign, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (sign == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (sign == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (sign == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (sign == "**") {
    Budget::spend(size_t(b));
    for (int64_t i = 0; i < b; ++i) overflows |= __builtin_mul_overflow(result, a, &result);
  } else if (a == INT64_MIN && b == -1) {
    overflows = true;
  } else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = sign == "//" ? a / b - int(rounded_up) : a % b + (rounded_up ? b : 0);
  }
  if (overflows) fail("an integer does not fit in 64 bits");
  return result;
}

double calculate_floats(std::string_view sign, double a, double b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "/") return a / b;
  if (sign == "**") return std::pow(a, b);
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return sign == "%" ? rest : std::round((a - rest) / b);
}

Value concatenate(const List& sequences) {
  if (sequences.front().is<MarkedText>()) {
    MarkedText text;
    for (const Value& part : sequences) append(text, part.string());
    return text;
  }
  List items;
  for (const Value& part : sequences) {
    if (!part.is<List>()) part.expected("a list");
    Budget::spend(size_t(part.length()), sizeof(Value));
    items.insert(items.end(), part.get<List>()->begin(), part.get<List>()->end());
  }
  return {std::move(items), sequences.front().flavour()};
}

Value escaped(const Value& text) {
  return text.flavour() == Flavour::Safe ? text : escape_html(text.string());
}

Value repeat(const Value& sequence, int64_t count) {
  if (count <= 0) return slice(sequence, {}, int64_t(0), {});
  Budget::spend(size_t(count), sizeof(Value));
  return concatenate(List(size_t(count), sequence));
}

bool is_sequence(const Value& value) { return value.is<MarkedText>() || value.is<List>(); }

bool contains(const Value& whole, const Value& part) {
  if (const auto* text = whole.get<MarkedText>()) {
    return find_part(*text, part.string()) != std::string::npos;
  }
  if (const auto* dict = whole.get<Dict>()) return find(*dict, part) != nullptr;
  const List items = whole.items();
  return std::find(items.begin(), items.end(), part) != items.end();
}

Value loop_attribute(const Value& object, std::string_view name) {
  const LoopItems& items = *object.get<Loop>()->items;
  const auto index = int64_t(object.get<Loop>()->index);
  const int64_t after = int64_t(items.size()) - 1 - index;
  if (name == "index0") return index;
  if (name == "index") return index + 1;
  if (name == "first") return index == 0;
  if (name == "last") return after == 0;
  if (name == "revindex0") return after;
  if (name == "revindex") return after + 1;
  if (name == "length") return int64_t(items.size());
  if (name == "previtem") return index > 0 ? items[index - 1] : Undefined{name};
  if (name == "nextitem") return after > 0 ? items[index + 1] : Undefined{name};
  fail("loop.{} is not supported", name);
}

}  // namespace

Value calculate(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "~") return join({a, b}, {});
  if (sign == "+" && (a.flavour() == Flavour::Safe || b.flavour() == Flavour::Safe)) {
    return {concatenate({escaped(a), escaped(b)}).string(), Flavour::Safe};
  }
  if (sign == "+" && is_sequence(a)) return concatenate({a, b});
  if (sign == "*" && is_sequence(a)) return repeat(a, b.integer());
  if (sign == "*" && is_sequence(b)) return repeat(b, a.integer());
  if (sign == "%" && a.is<MarkedText>()) fail("formatting with % is not supported");
  const double left = a.number();
  const double right = b.number();
  if (right == 0 && (sign == "/" || sign == "//" || sign == "%")) fail("division by zero");
  if (a.is_integer() && b.is_integer() && sign != "/" && (sign != "**" || right >= 0)) {
    return calculate_integers(sign, a.integer(), b.integer());
  }
  return calculate_floats(sign, left, right);
}

bool holds(std::string_view sign, const Value& a, const Value& b) {
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "in" || sign == "not in") return contains(b, a) == (sign == "in");
  const std::partial_ordering order = compare(a, b);
  if (std::is_eq(order)) return sign.ends_with('=');
  return sign.starts_with('<') ? std::is_lt(order) : std::is_gt(order);
}

Value attribute(const Value& object, std::string_view name) {
  if (object.is<Undefined>()) object.expected("something with attributes");
  if (object.is<Loop>()) return loop_attribute(object, name);
  if (Value method = find_method(object, name); method.is_given()) return method;
  const auto* space = object.get<Namespace>();
  const Dict* entries = space ? space->attributes : object.get<Dict>();
  const Value* value = entries ? find(*entries, name) : nullptr;
  return value ? *value : Undefined{name};
}

Value element(const Value& object, const Value& key) {
  if (object.is<Undefined>()) object.expected("something with elements");
  if (const auto* dict = object.get<Dict>()) {
    if (const Value* value = find(*dict, key)) return *value;
  }
  if (is_sequence(object) && key.is_integer()) {
    const int64_t length = object.length();
    const int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
    if (index < 0 || index >= length) return {};
    return object.is<List>() ? (*object.get<List>())[index] : slice(object, index, index + 1, {});
  }
  if (!key.is<MarkedText>()) return {};
  const Value value = attribute(object, key.string().bytes());
  return value.is<Undefined>() ? Value() : value;  // The key may not outlive the result.
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!is_sequence(object)) object.expected("a list or a string");
  const int64_t length = object.length();
  const int64_t stride = std::clamp(step.integer_or(1), -length - 1, length + 1);
  if (stride == 0) fail("a slice's step is zero");
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = length + low;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (!given.is_given()) return fallback;
    return std::clamp(given.integer() + (given.integer() < 0 ? length : 0), low, high);
  };
  const int64_t first = bound(start, stride > 0 ? low : high);
  const int64_t end = bound(stop, stride > 0 ? high : low);
  const auto visit = [&](const auto& take) {
    for (int64_t i = first; stride > 0 ? i < end : i > end; i += stride) take(size_t(i));
  };

  if (const auto* list = object.get<List>()) {
    List items;
    visit([&](size_t i) { items.push_back((*list)[i]); });
    return {std::move(items), object.flavour()};
  }
  const std::vector<uint32_t> starts = character_starts(object.string().bytes());
  MarkedText text;
  visit([&](size_t i) { text.append(object.string(), starts[i], starts[i + 1] - starts[i]); });
  return text;
}

}  // namespace gannet::jinja
