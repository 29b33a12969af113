#pragma once

#include <optional>
#include <string>

#include "engine/text/grammar/schema_document.h"

namespace gannet::grammar {

// Validators differ in three ways, so there are two readings of a schema.
enum class Reading {
  Letter,  // Only the keywords of its own draft, no formats, and Python's patterns.
  Intent,  // The keywords of every draft, formats, and ECMAScript's patterns.
};

// The path within `value` and the cause of its first fault under `schema`, a part of `document`.
// Throws if it would take too long to tell.
std::optional<std::string> find_fault(const SchemaDocument& document, const Json& schema,
                                      const Json& value, Reading reading);

// Under both readings.
bool is_valid(const SchemaDocument& document, const Json& schema, const Json& value);

}  // namespace gannet::grammar
