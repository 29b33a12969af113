#pragma once

#include <array>
#include <span>
#include <string_view>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

// These two throw if the name is not supported.
Value apply_filter(std::string_view name, const Value& value, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& value, const Arguments& arguments);

// These two give an undefined value if there is no such function.
Value find_method(const Value& object, std::string_view name);
Value find_global(std::string_view name);

// What `range(...)` counts.
Range range_of(const Arguments& arguments);
// What `dict(...)` and `namespace(...)` hold.
Dict entries_of(const Arguments& arguments);
// A mapping's (key, value) tuples.
List pairs_of(const Dict& dict);

// A row in a table of filters, methods or global functions.
struct Builtin {
  static constexpr std::string_view kAnyArguments = "*";

  struct Call {
    const Value& self;  // What is filtered, or whose method this is.
    const Arguments& arguments;
    List bound;  // By parameter, unless the only one is kAnyArguments.

    const Value& operator[](size_t i) const { return bound[i]; }
  };

  std::string_view name;
  std::array<std::string_view, 4> parameters;
  Value (*run)(const Call& call);

  Value operator()(const Value& self, const Arguments& arguments) const;
  static const Builtin* find(std::span<const Builtin> table, std::string_view name);
};

}  // namespace gannet::jinja
