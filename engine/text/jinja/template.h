#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "engine/text/jinja/syntax.h"
#include "engine/text/jinja/value.h"

namespace gannet::jinja {

// The part of Jinja that chat templates use, set up as transformers sets it up. Errors start with
// "line N: ". Rendering is bounded in depth, time and memory.
class Template {
 public:
  explicit Template(std::string_view source) : root_(parse(source)) {}

  MarkedText render(const Dict& variables) const;

 private:
  Node root_;
};

Value from_json(const nlohmann::ordered_json& json);  // All its text is quoted.

}  // namespace gannet::jinja
