// The methods of strings and mappings, and the global functions. As in transformers' sandbox, no
// method changes its object.

#include <algorithm>
#include <charconv>
#include <ctime>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/builtins.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"
#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet::jinja {
namespace {

using Call = Builtin::Call;

template <Ends ends>
Value strip_method(const Call& c) {
  return strip(c.self.string(), c[0], ends);
}

template <Case to>
Value case_method(const Call& c) {
  return change_case(c.self.string(), to);
}

// The argument is a string or a tuple of them.
template <Ends end>
Value has_affix(const Call& c) {
  const MarkedText& text = c.self.string();
  return std::ranges::any_of(c[0].is<List>() ? c[0].items() : List{c[0]}, [&](const Value& item) {
    const MarkedText& affix = item.string();
    return affix.size() <= text.size() &&
           has_part_at(text, end == Ends::Left ? 0 : text.size() - affix.size(), affix);
  });
}

template <Ends end>
Value remove_affix(const Call& c) {
  if (!has_affix<end>(c).truthy()) return c.self;
  const size_t size = c[0].string().size();
  return c.self.string().substr(end == Ends::Left ? size : 0, c.self.string().size() - size);
}

Value find_text(const Call& c) {
  const std::string_view text = c.self.string().bytes();
  const size_t at = find_part(c.self.string(), c[0].string());
  return at == std::string::npos ? -1 : int64_t(character_starts(text.substr(0, at)).size()) - 1;
}

// Takes the fields {}, {0} and {name}.
Value format(const Call& c) {
  const MarkedText& text = c.self.string();
  const std::string_view bytes = text.bytes();
  MarkedText out;
  size_t next = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes.substr(at, 2) == "{{" || bytes.substr(at, 2) == "}}") {
      append(out, text.substr(++at, 1));
    } else if (const size_t end = bytes[at] == '{' ? bytes.find('}', at) : at; end == at) {
      append(out, text.substr(at, 1));
    } else {
      const std::string_view field = bytes.substr(at + 1, end - at - 1);
      size_t index = field.empty() ? next++ : SIZE_MAX;
      if (field.find_first_not_of("0123456789") == std::string::npos) {
        std::from_chars(field.data(), field.data() + field.size(), index);
      }
      const List& given = c.arguments.positional;
      const Value* value = index < given.size() ? &given[index] : find(c.arguments.named, field);
      if (!value || end == std::string::npos) fail("cannot fill the format field {:?}", field);
      Budget::spend(field.size() + Budget::kStep);
      print(*value, out);
      at = end;
    }
  }
  return out;
}

constexpr Builtin kStringMethods[] = {
    {"capitalize", {}, case_method<Case::Capitalized>},
    {"count",
     {"sub"},
     [](const Call& c) -> Value { return int64_t(split(c.self.string(), c[0], -1).size()) - 1; }},
    {"endswith", {"suffix"}, has_affix<Ends::Right>},
    {"find", {"sub"}, find_text},
    {"format", {Builtin::kAnyArguments}, format},
    {"join", {"items"}, [](const Call& c) -> Value { return join(c[0].items(), c.self.string()); }},
    {"lower", {}, case_method<Case::Lower>},
    {"lstrip", {"chars"}, strip_method<Ends::Left>},
    {"removeprefix", {"prefix"}, remove_affix<Ends::Left>},
    {"removesuffix", {"suffix"}, remove_affix<Ends::Right>},
    {"replace",
     {"old", "new", "count"},
     [](const Call& c) -> Value {
       return replace(c.self.string(), c[0], c[1], c[2].integer_or(-1));
     }},
    {"rsplit",
     {"sep", "maxsplit"},
     [](const Call& c) -> Value {
       return split_from_right(c.self.string(), c[0], c[1].integer_or(-1));
     }},
    {"rstrip", {"chars"}, strip_method<Ends::Right>},
    {"split",
     {"sep", "maxsplit"},
     [](const Call& c) -> Value { return split(c.self.string(), c[0], c[1].integer_or(-1)); }},
    {"splitlines", {}, [](const Call& c) -> Value { return split_lines(c.self.string()); }},
    {"startswith", {"prefix"}, has_affix<Ends::Left>},
    {"strip", {"chars"}, strip_method<Ends::Both>},
    {"title", {}, case_method<Case::Title>},
    {"upper", {}, case_method<Case::Upper>},
};

Value get_entry(const Call& c) {
  if (const Value* value = find(c.self.dict(), c[0])) return *value;
  return c.arguments.positional.size() + c.arguments.named.size() > 1 ? c[1] : None();
}

Value values(const Call& c) {
  List result;
  for (const auto& entry : c.self.dict()) result.push_back(entry.second);
  return result;
}

constexpr Builtin kDictMethods[] = {
    {"get", {"key", "default"}, get_entry},
    {"items", {}, [](const Call& c) -> Value { return pairs_of(c.self.dict()); }},
    {"keys", {}, [](const Call& c) -> Value { return c.self.items(); }},
    {"values", {}, values},
};

Value range(const Call& c) {
  const Range numbers = range_of(c.arguments);
  List items;
  for (size_t i = 0; i < numbers.size; ++i) items.emplace_back(numbers[i]);
  return items;
}

Value strftime_now(const Call& c) {
  const std::tm local = local_time(std::time(nullptr));
  std::array<char, 1024> text{};
  const MarkedText& pattern = c[0].string();
  Budget::spend(text.size() + pattern.size());
  const size_t size = std::strftime(text.data(), text.size(), pattern.bytes().c_str(), &local);
  return Value::text({text.data(), size}, pattern.any_quoted());
}

constexpr Builtin kGlobals[] = {
    {"dict",
     {Builtin::kAnyArguments},
     [](const Call& c) -> Value { return entries_of(c.arguments); }},
    {"raise_exception",
     {"message"},
     [](const Call& c) -> Value { fail("it says {:?}", to_text(c[0]).bytes()); }},
    {"range", {Builtin::kAnyArguments}, range},
    {"strftime_now", {"format"}, strftime_now},
};

Value bind(const Builtin* builtin, const Value& self) {
  if (builtin == nullptr) return {};
  return {[=](const Arguments& arguments) { return (*builtin)(self, arguments); }, self};
}

}  // namespace

Value Builtin::operator()(const Value& self, const Arguments& arguments) const {
  if (parameters.front() == kAnyArguments) return run({self, arguments, {}});
  const std::span used(parameters.begin(), std::ranges::find(parameters, ""));
  return run({self, arguments, arguments.bind(used)});
}

const Builtin* Builtin::find(std::span<const Builtin> table, std::string_view name) {
  const auto row = std::ranges::find(table, name, &Builtin::name);
  return row == table.end() ? nullptr : &*row;
}

Value find_method(const Value& object, std::string_view name) {
  if (object.is<Dict>()) return bind(Builtin::find(kDictMethods, name), object);
  return object.is<MarkedText>() ? bind(Builtin::find(kStringMethods, name), object) : Value();
}

Value find_global(std::string_view name) { return bind(Builtin::find(kGlobals, name), {}); }

Range range_of(const Arguments& arguments) {
  constexpr size_t kMaxLength = 100'000;  // The same as in Jinja's sandbox.
  constexpr std::string_view kParameters[] = {"start", "stop", "step"};
  const List given = arguments.bind(kParameters);
  const int64_t stop = given[1].integer_or(given[0].integer());
  Range numbers{given[1].is_given() ? given[0].integer() : 0, given[2].integer_or(1)};
  if (numbers.step == 0) fail("a range's step is zero");
  const bool rises = numbers.step > 0;
  if (rises ? numbers.start >= stop : numbers.start <= stop) return numbers;
  // Unsigned, since the distance between two integers may not fit in one.
  const uint64_t distance = rises ? uint64_t(stop) - numbers.start : uint64_t(numbers.start) - stop;
  numbers.size = (distance - 1) / (rises ? uint64_t(numbers.step) : -uint64_t(numbers.step)) + 1;
  if (numbers.size > kMaxLength) fail("a range is longer than {}", kMaxLength);
  return numbers;
}

Dict entries_of(const Arguments& arguments) {
  Dict entries;
  for (const Value& mapping : arguments.positional) {
    for (const auto& [key, value] : mapping.dict()) assign(entries, key, value);
  }
  for (const auto& [key, value] : arguments.named) assign(entries, key, value);
  return entries;
}

List pairs_of(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict) pairs.emplace_back(List{key, value}, Flavour::Tuple);
  return pairs;
}

}  // namespace gannet::jinja
