// Jinja's filters (`x | name`) and tests (`x is name`).

#include <algorithm>
#include <cmath>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/builtins.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"
#include "kernels/base/error.h"
#include "kernels/base/strings.h"

namespace gannet::jinja {
namespace {

using Call = Builtin::Call;

// Follows an attribute path such as "function.name" or 0, if one is given.
Value follow(Value value, const Value& path) {
  if (!path.is<MarkedText>()) return path.is_given() ? element(value, path) : value;
  for (const Value& key : split(path.string(), Value::text("."), -1)) value = element(value, key);
  return value;
}

List follow_all(const Value& items, const Value& path) {
  List values = items.items();
  for (Value& value : values) value = follow(value, path);
  return values;
}

Value sort_key(const Value& value, const Value& case_sensitive) {
  if (case_sensitive.truthy() || !value.is<MarkedText>()) return value;
  return change_case(value.string(), Case::Lower);
}

List sorted(const List& items, const Value& path, const Value& case_sensitive, bool descending) {
  Dict keyed;
  for (const Value& item : items) {
    keyed.emplace_back(sort_key(follow(item, path), case_sensitive), item);
  }
  std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
    return holds(descending ? ">" : "<", a.first, b.first);
  });
  List result;
  for (const auto& entry : keyed) result.push_back(entry.second);
  return result;
}

Value first_of(const List& items) { return items.empty() ? Value() : items.front(); }

template <bool largest>
Value extreme(const Call& c) {
  return first_of(sorted(c.self.items(), c[1], c[0], largest));
}

Value dictsort(const Call& c) {
  const int64_t column = c[1] == Value::text("value") ? 1 : 0;
  return sorted(pairs_of(c.self.dict()), column, c[0], c[2].truthy());
}

Value unique(const Call& c) {
  List keys;
  List result;
  for (const Value& item : c.self.items()) {
    const Value key = sort_key(follow(item, c[1]), c[0]);
    if (std::find(keys.begin(), keys.end(), key) != keys.end()) continue;
    keys.push_back(key);
    result.push_back(item);
  }
  return {std::move(result), Flavour::Generator};
}

Value take_first(Arguments& arguments) {
  if (arguments.positional.empty()) fail("a filter lacks an argument");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

List items_if_any(const Value& value) { return value.truthy() ? value.items() : List(); }

Value map(const Call& c) {
  List items = items_if_any(c.self);
  if (c.arguments.positional.empty()) {
    constexpr std::string_view kParameters[] = {"attribute", "default"};
    const List given = c.arguments.bind(kParameters);
    for (Value& item : items) {
      item = follow(item, given[0]);
      if (item.is<Undefined>() && given[1].is_given()) item = given[1];
    }
  } else {
    Arguments rest = c.arguments;
    const Value filter = take_first(rest);
    if (filter.string().bytes() == "map") fail("map('map') is not supported");
    for (Value& item : items) item = apply_filter(filter.string().bytes(), item, rest);
  }
  return {std::move(items), Flavour::Generator};
}

template <bool keep, bool by_attribute>
Value select(const Call& c) {
  Arguments rest = c.arguments;
  const Value path = by_attribute ? take_first(rest) : Value();
  const Value test = rest.positional.empty() ? Value() : take_first(rest);
  List result;
  for (const Value& item : items_if_any(c.self)) {
    const Value value = follow(item, path);
    if ((test.is_given() ? apply_test(test.string().bytes(), value, rest) : value.truthy()) ==
        keep) {
      result.push_back(item);
    }
  }
  return {std::move(result), Flavour::Generator};
}

MarkedText indentation(const Value& width) {
  return (width.is<MarkedText>() ? width : calculate("*", Value::text(" "), width)).string();
}

Value indent(const Call& c) {
  const MarkedText prefix = indentation(c[0].is_given() ? c[0] : int64_t(4));
  const List lines = split_lines(MarkedText(c.self.string()).append("\n"));
  MarkedText out;
  for (const Value& line : lines) {
    const bool first = &line == lines.data();
    if (!first) append(out, "\n");
    if (first ? c[1].truthy() : c[2].truthy() || line.truthy()) append(out, prefix);
    append(out, line.string());
  }
  return out;
}

// transformers puts json.dumps() in the place of Jinja's own filter.
Value tojson(const Call& c) {
  JsonStyle style{.ascii_only = c[0].truthy(), .sorts_keys = c[3].truthy()};
  if (c[1].is_given()) {
    style.indent = indentation(c[1]);
    style.comma = MarkedText(",");
  }
  if (c[2].is_given()) {
    style.comma = element(c[2], int64_t(0)).string();
    style.colon = element(c[2], int64_t(1)).string();
  }
  return to_json(c.self, style);
}

std::optional<double> to_number(const Value& value) {
  if (value.is_number() || value.is<Undefined>()) return value.number();
  if (!value.is<MarkedText>()) return std::nullopt;
  const std::string_view text = strip_spaces(value.string().bytes(), Ends::Both);
  Budget::spend(text.size());
  return parse_number<double>(text);
}

Value to_int(const Call& c) {
  if (c.self.is_integer()) return c.self.integer();
  const std::optional<double> number = to_number(c.self);
  if (number && std::abs(*number) < 0x1p63) return int64_t(*number);
  return c[0].is<Undefined>() ? int64_t(0) : c[0];
}

Value to_float(const Call& c) {
  if (const std::optional<double> number = to_number(c.self)) return *number;
  return c[0].is<Undefined>() ? 0.0 : c[0];
}

Value fallback(const Call& c) {
  if (c[1].truthy() ? c.self.truthy() : !c.self.is<Undefined>()) return c.self;
  const bool given = !c.arguments.positional.empty() || find(c.arguments.named, "default_value");
  return given ? c[0] : Value::text("");
}

Value sum(const Call& c) {
  Value total = c[1].is_given() ? c[1] : int64_t(0);
  for (const Value& item : follow_all(c.self, c[0])) total = calculate("+", total, item);
  return total;
}

Value reverse(const Call& c) {
  if (c.self.is<MarkedText>()) return slice(c.self, {}, {}, int64_t(-1));
  const List items = c.self.items();
  return {List(items.rbegin(), items.rend()), Flavour::Generator};
}

template <Case to>
Value case_filter(const Call& c) {
  return change_case(to_text(c.self), to);
}

Value length(const Call& c) { return c.self.length(); }
Value string(const Call& c) { return c.self.is<MarkedText>() ? c.self : to_text(c.self); }

constexpr Builtin kFilters[] = {
    {"abs",
     {},
     [](const Call& c) { return calculate("*", c.self, int64_t(c.self.number() < 0 ? -1 : 1)); }},
    {"capitalize", {}, case_filter<Case::Capitalized>},
    {"count", {}, length},
    {"d", {"default_value", "boolean"}, fallback},
    {"default", {"default_value", "boolean"}, fallback},
    {"dictsort", {"case_sensitive", "by", "reverse"}, dictsort},
    {"first", {}, [](const Call& c) { return first_of(c.self.items()); }},
    {"float", {"default"}, to_float},
    {"indent", {"width", "first", "blank"}, indent},
    {"int", {"default"}, to_int},
    {"items",
     {},
     [](const Call& c) -> Value {
       return {c.self.is<Undefined>() ? List() : pairs_of(c.self.dict()), Flavour::Generator};
     }},
    {"join",
     {"d", "attribute"},
     [](const Call& c) -> Value { return join(follow_all(c.self, c[1]), to_text(c[0])); }},
    {"last", {}, [](const Call& c) { return element(c.self.items(), int64_t(-1)); }},
    {"length", {}, length},
    {"list", {}, [](const Call& c) -> Value { return c.self.items(); }},
    {"lower", {}, case_filter<Case::Lower>},
    {"map", {Builtin::kAnyArguments}, map},
    {"max", {"case_sensitive", "attribute"}, extreme<true>},
    {"min", {"case_sensitive", "attribute"}, extreme<false>},
    {"reject", {Builtin::kAnyArguments}, select<false, false>},
    {"rejectattr", {Builtin::kAnyArguments}, select<false, true>},
    {"replace",
     {"old", "new", "count"},
     [](const Call& c) -> Value {
       return replace(to_text(c.self), to_text(c[0]), to_text(c[1]), c[2].integer_or(-1));
     }},
    {"reverse", {}, reverse},
    {"safe", {}, [](const Call& c) { return Value(to_text(c.self), Flavour::Safe); }},
    {"select", {Builtin::kAnyArguments}, select<true, false>},
    {"selectattr", {Builtin::kAnyArguments}, select<true, true>},
    {"sort",
     {"reverse", "case_sensitive", "attribute"},
     [](const Call& c) -> Value { return sorted(c.self.items(), c[2], c[1], c[0].truthy()); }},
    {"string", {}, string},
    {"sum", {"attribute", "start"}, sum},
    {"title", {}, case_filter<Case::Words>},
    {"tojson", {"ensure_ascii", "indent", "separators", "sort_keys"}, tojson},
    {"trim",
     {"chars"},
     [](const Call& c) -> Value { return strip(to_text(c.self), c[0], Ends::Both); }},
    {"unique", {"case_sensitive", "attribute"}, unique},
    {"upper", {}, case_filter<Case::Upper>},
};

// The tests that are operators by another name.
constexpr std::string_view kComparisons[][2] = {
    {"==", "=="},         {"eq", "=="}, {"equalto", "=="}, {"!=", "!="},
    {"ne", "!="},         {"<", "<"},   {"lt", "<"},       {"lessthan", "<"},
    {"<=", "<="},         {"le", "<="}, {">", ">"},        {"gt", ">"},
    {"greaterthan", ">"}, {">=", ">="}, {"ge", ">="},      {"in", "in"}};

bool is_multiple(const Value& value, const Value& factor) {
  return !calculate("%", value, factor).truthy();
}

}  // namespace

Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments) {
  const Builtin* filter = Builtin::find(kFilters, name);
  if (filter == nullptr) fail("the filter {:?} is not supported", name);
  Budget::spend(1 + arguments.positional.size(), Budget::kStep);
  return (*filter)(value, arguments);
}

bool apply_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (arguments.positional.empty()) {
    if (name == "defined") return !value.is<Undefined>();
    if (name == "undefined") return value.is<Undefined>();
    if (name == "none") return value.is<None>();
    if (name == "boolean") return value.is<bool>();
    if (name == "true" || name == "false")
      return value.is<bool>() && value.truthy() == (name == "true");
    if (name == "integer") return value.is<int64_t>();
    if (name == "float") return value.is<double>();
    if (name == "number") return value.is_number();
    if (name == "string") return value.is<MarkedText>();
    if (name == "mapping") return value.is<Dict>();
    if (name == "iterable") return value.is_iterable();
    if (name == "sequence") return value.is_iterable() && value.flavour() != Flavour::Generator;
    if (name == "callable") return value.is<Function>() || value.is<Undefined>();
    if (name == "even" || name == "odd") return is_multiple(value, int64_t(2)) == (name == "even");
  } else if (arguments.positional.size() == 1) {
    const Value& other = arguments.positional.front();
    for (const auto& [alias, sign] : kComparisons) {
      if (name == alias) return holds(sign, value, other);
    }
    if (name == "divisibleby") return is_multiple(value, other);
    if (name == "sameas") return value.is<bool>() == other.is<bool>() && value == other;
  }
  fail("the test {:?} is not supported with {} arguments", name, arguments.positional.size());
}

}  // namespace gannet::jinja
