#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

// `sign` is one of + - * / // % ** ~
Value calculate(std::string_view sign, const Value& a, const Value& b);
// `sign` is one of == != < <= > >= "in" "not in"
bool holds(std::string_view sign, const Value& a, const Value& b);

// `a.name` tries a method before an entry, and `a[key]` an entry before a method. Either gives an
// undefined value if there is neither, which keeps a view of `name`.
Value attribute(const Value& object, std::string_view name);
Value element(const Value& object, const Value& key);
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace gannet::jinja
