#pragma once

#include <string>
#include <string_view>

namespace gannet::grammar {

// A value of the keyword `format`, as anchored regular expressions.
struct Format {
  std::string written;  // The usual forms, which are all that a grammar offers.
  std::string valid;    // It matches every valid string. Empty if the format is not checked.
  std::string brief;    // If there is one, a simpler `written` for use beside a `maxLength`.
};

const Format* find_format(std::string_view name);  // Null if it constrains nothing.

}  // namespace gannet::grammar
