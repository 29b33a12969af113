#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/text/marked_text.h"

namespace gannet::jinja {

class Value;
struct Arguments;

struct Undefined {
  std::string_view name;  // Of what was looked up, for the error if it is used.
};
struct None {};
using List = std::vector<Value>;
using Dict = std::vector<std::pair<Value, Value>>;  // In the order of insertion.
using Function = std::function<Value(const Arguments&)>;

// Python's sequences differ only in how they print, and in that a generator is always true.
// Safe is for a string that the filter `safe` gave, which escapes for HTML what is added to it.
enum class Flavour : uint8_t { List, Tuple, Generator, Safe };

// The one mutable type. The interpreter owns the attributes, so that a cycle leaks nothing.
struct Namespace {
  Dict* attributes;
};

struct Range {
  int64_t start = 0, step = 1;
  size_t size = 0;

  int64_t operator[](size_t i) const { return int64_t(uint64_t(start) + uint64_t(step) * i); }
};

struct LoopItems;

// The `loop` variable.
struct Loop {
  std::shared_ptr<const LoopItems> items;
  size_t index;
};

// An immutable value that behaves as Python's does. Copies share their contents. Making one is
// charged to the Budget, and throws if containers nest too deeply to be destroyed recursively.
class Value {
 public:
  Value();  // Undefined. Not inline, as GCC 12 can fold a constant one into a valueless variant.
  Value(Undefined value) : data_(value) {}
  Value(None value) : data_(value) {}
  Value(std::same_as<bool> auto value) : data_(value) {}
  Value(int64_t value) : data_(value) {}
  Value(double value) : data_(value) {}
  Value(Namespace value) : data_(value) {}
  Value(Loop loop);
  Value(MarkedText text, Flavour flavour = Flavour::List);
  Value(List items, Flavour flavour = Flavour::List);
  Value(Dict entries);
  Value(Function function, const Value& captured);

  static Value text(std::string_view text, bool quoted = false) { return MarkedText(text, quoted); }

  // Null if the value has another type.
  template <typename T>
  const T* get() const {
    if constexpr (std::is_trivially_copyable_v<T> || std::is_same_v<T, Loop>) {
      return std::get_if<T>(&data_);
    } else {
      const auto* shared = std::get_if<Shared<T>>(&data_);
      return shared ? shared->get() : nullptr;
    }
  }
  template <typename T>
  bool is() const {
    return get<T>() != nullptr;
  }
  bool is_integer() const { return is<int64_t>() || is<bool>(); }
  bool is_number() const { return is_integer() || is<double>(); }
  bool is_given() const { return !is<Undefined>() && !is<None>(); }
  bool is_iterable() const {
    return is<List>() || is<Dict>() || is<MarkedText>() || is<Undefined>();
  }
  Flavour flavour() const { return flavour_; }
  bool truthy() const;

  // These throw if the value has another type.
  int64_t integer() const;
  double number() const;
  const MarkedText& string() const;
  const Dict& dict() const;
  List items() const;  // What a loop visits.
  int64_t length() const;

  // Appends a string to a string or a list to a list, if no other value shares this one's
  // contents. Returns whether it did.
  bool extend(const Value& more);

  int64_t integer_or(int64_t fallback) const { return is_given() ? integer() : fallback; }
  [[noreturn]] void expected(std::string_view what) const;

 private:
  template <typename T>
  using Shared = std::shared_ptr<T>;

  void nest_above(const Value& inner);

  std::variant<Undefined, None, bool, int64_t, double, Shared<MarkedText>, Shared<List>,
               Shared<Dict>, Shared<Function>, Namespace, Loop>
      data_;
  Flavour flavour_ = Flavour::List;
  uint8_t depth_ = 0;
};

// What a loop visits: a list, or else a range, whose numbers are made only as they are reached.
struct LoopItems {
  Value list;
  Range range;

  size_t size() const { return list.is_given() ? list.get<List>()->size() : range.size; }
  Value operator[](size_t i) const { return list.is_given() ? (*list.get<List>())[i] : range[i]; }
};

bool operator==(const Value& a, const Value& b);
std::partial_ordering compare(const Value& a, const Value& b);  // Throws if there is no order.

const Value* find(const Dict& dict, const Value& key);
const Value* find(const Dict& dict, std::string_view key);
void assign(Dict& dict, const Value& key, Value value);

struct Arguments {
  List positional;
  Dict named;

  // One value for each parameter, undefined if it was left out. Throws if any argument is unused.
  List bind(std::span<const std::string_view> parameters) const;
};

}  // namespace gannet::jinja
