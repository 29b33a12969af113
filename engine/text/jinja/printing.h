#pragma once

#include <optional>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

// Appends what Python's str() gives. Here and in JSON, the escape of a quoted byte is quoted.
void print(const Value& value, MarkedText& out);
MarkedText to_text(const Value& value);

// The options of Python's json.dumps().
struct JsonStyle {
  bool ascii_only = false;
  bool sorts_keys = false;
  std::optional<MarkedText> indent;
  MarkedText comma{", "};
  MarkedText colon{": "};
};

MarkedText to_json(const Value& value, const JsonStyle& style);

}  // namespace gannet::jinja
