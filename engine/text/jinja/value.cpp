#include "engine/text/jinja/value.h"

#include <algorithm>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/strings.h"
#include "kernels/base/error.h"

namespace gannet::jinja {
namespace {

constexpr int kMaxDepth = 100;

template <typename T>
std::shared_ptr<T> share(T value, size_t bytes) {
  Budget::spend(sizeof(T) + bytes);
  return std::make_shared<T>(std::move(value));
}

}  // namespace

Value::Value() = default;

Value::Value(Loop loop) {
  nest_above(loop.items->list);
  data_ = std::move(loop);
}

Value::Value(MarkedText text, Flavour flavour) : flavour_(flavour) {
  const size_t bytes = price_of(text);
  data_ = share(std::move(text), bytes);
}

Value::Value(List items, Flavour flavour) : flavour_(flavour) {
  for (const Value& item : items) nest_above(item);
  const size_t bytes = items.size() * sizeof(Value);
  data_ = share(std::move(items), bytes);
}

Value::Value(Dict entries) {
  for (const auto& [key, value] : entries) {
    nest_above(key);
    nest_above(value);
  }
  const size_t bytes = entries.size() * sizeof(Dict::value_type);
  data_ = share(std::move(entries), bytes);
}

Value::Value(Function function, const Value& captured)
    : data_(share(std::move(function), sizeof(Value))) {
  nest_above(captured);
}

bool Value::extend(const Value& more) {
  if (flavour_ != Flavour::List || more.flavour_ != Flavour::List) return false;
  const auto* text = std::get_if<Shared<MarkedText>>(&data_);
  if (text && text->use_count() == 1 && more.is<MarkedText>()) {
    append(**text, more.string());
    return true;
  }
  const auto* list = std::get_if<Shared<List>>(&data_);
  if (!list || list->use_count() != 1 || !more.is<List>()) return false;
  Budget::spend(more.get<List>()->size(), 2 * sizeof(Value));
  depth_ = std::max(depth_, more.depth_);
  (*list)->insert((*list)->end(), more.get<List>()->begin(), more.get<List>()->end());
  return true;
}

void Value::nest_above(const Value& inner) {
  if (inner.depth_ >= kMaxDepth) fail("a value nests too deeply");
  depth_ = std::max(depth_, uint8_t(inner.depth_ + 1));
}

bool Value::truthy() const {
  if (is_number()) return number() != 0;
  if (const auto* text = get<MarkedText>()) return !text->empty();
  if (const auto* list = get<List>()) return !list->empty() || flavour_ == Flavour::Generator;
  if (const auto* entries = get<Dict>()) return !entries->empty();
  return is_given();
}

int64_t Value::integer() const {
  if (const auto* flag = get<bool>()) return *flag;
  if (!is<int64_t>()) expected("an integer");
  return *get<int64_t>();
}

double Value::number() const {
  if (!is_number()) expected("a number");
  return is<double>() ? *get<double>() : double(integer());
}

const MarkedText& Value::string() const {
  if (!is<MarkedText>()) expected("a string");
  return *get<MarkedText>();
}

const Dict& Value::dict() const {
  if (!is<Dict>()) expected("a mapping");
  return *get<Dict>();
}

List Value::items() const {
  Budget::spend(size_t(length()), Budget::kStep);
  if (const auto* list = get<List>()) return *list;
  List result;
  if (const auto* entries = get<Dict>()) {
    for (const auto& entry : *entries) result.push_back(entry.first);
  } else if (const auto* text = get<MarkedText>()) {
    const std::vector<uint32_t> starts = character_starts(text->bytes());
    for (size_t i = 0; i + 1 < starts.size(); ++i) {
      result.emplace_back(text->substr(starts[i], starts[i + 1] - starts[i]));
    }
  }
  return result;
}

int64_t Value::length() const {
  if (const auto* list = get<List>()) return std::ssize(*list);
  if (const auto* entries = get<Dict>()) return std::ssize(*entries);
  if (const auto* text = get<MarkedText>()) return std::ssize(character_starts(text->bytes())) - 1;
  if (!is<Undefined>()) expected("a list, a mapping or a string");
  return 0;
}

void Value::expected(std::string_view what) const {
  if (const auto* undefined = get<Undefined>()) {
    if (!undefined->name.empty()) fail("'{}' is undefined", undefined->name);
  }
  static constexpr std::string_view kNames[] = {"an undefined value",
                                                "none",
                                                "a boolean",
                                                "an integer",
                                                "a float",
                                                "a string",
                                                "a list",
                                                "a mapping",
                                                "a function",
                                                "a namespace",
                                                "a loop"};
  fail("expected {}, but found {}", what, kNames[data_.index()]);
}

bool operator==(const Value& a, const Value& b) {
  Budget::spend(Budget::kStep);
  if (a.is_number() && b.is_number()) return std::is_eq(compare(a, b));
  if (a.is<MarkedText>() && b.is<MarkedText>()) {
    const MarkedText& left = a.string();
    const MarkedText& right = b.string();
    if (left.size() != right.size()) return false;
    return left.any_quoted() ? has_part_at(left, 0, right) : has_part_at(right, 0, left);
  }
  if (a.is<List>() && b.is<List>()) {
    return a.flavour() == b.flavour() && *a.get<List>() == *b.get<List>();
  }
  if (a.is<Dict>() && b.is<Dict>()) {
    return a.length() == b.length() && std::ranges::all_of(a.dict(), [&](const auto& entry) {
             const Value* other = find(b.dict(), entry.first);
             return other && *other == entry.second;
           });
  }
  if (a.is<Namespace>() && b.is<Namespace>()) {
    return a.get<Namespace>()->attributes == b.get<Namespace>()->attributes;
  }
  return (a.is<None>() && b.is<None>()) || (a.is<Undefined>() && b.is<Undefined>());
}

std::partial_ordering compare(const Value& a, const Value& b) {
  Budget::spend(Budget::kStep);
  if (a.is_integer() && b.is_integer()) return a.integer() <=> b.integer();
  if (const auto* text = a.get<MarkedText>()) {
    Budget::spend(std::min(text->size(), b.string().size()));
    return text->bytes() <=> b.string().bytes();  // UTF-8 sorts as its code points do.
  }
  if (a.is<List>() && b.is<List>()) {
    const List& left = *a.get<List>();
    const List& right = *b.get<List>();
    const auto [x, y] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
    return x == left.end() || y == right.end() ? left.size() <=> right.size() : compare(*x, *y);
  }
  return a.number() <=> b.number();
}

const Value* find(const Dict& dict, const Value& key) {
  for (const auto& [name, value] : dict) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Value* find(const Dict& dict, std::string_view key) {
  for (const auto& [name, value] : dict) {
    Budget::spend(1 + key.size() / Budget::kStep);
    if (name.is<MarkedText>() && name.string().bytes() == key) return &value;
  }
  return nullptr;
}

void assign(Dict& dict, const Value& key, Value value) {
  for (auto& entry : dict) {
    if (entry.first == key) {
      entry.second = std::move(value);
      return;
    }
  }
  Budget::spend(sizeof(Dict::value_type));
  dict.emplace_back(key, std::move(value));
}

List Arguments::bind(std::span<const std::string_view> parameters) const {
  if (positional.size() > parameters.size()) fail("a call has too many arguments");
  Budget::spend(parameters.size() * (1 + named.size()), Budget::kStep);
  List values = positional;
  for (size_t i = values.size(); i < parameters.size(); ++i) {
    values.emplace_back(Undefined{parameters[i]});
  }
  for (const auto& [key, value] : named) {
    const std::string& name = key.string().bytes();
    const auto index = size_t(std::ranges::find(parameters, name) - parameters.begin());
    if (index == parameters.size() || index < positional.size()) {
      fail("a call has the unexpected argument '{}'", name);
    }
    values[index] = value;
  }
  return values;
}

}  // namespace gannet::jinja
