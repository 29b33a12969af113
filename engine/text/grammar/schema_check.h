#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gannet {

// Nothing if `answer` is JSON that is valid under the whole of `schema`, which is JSON text too.
// Otherwise one line, such as "at /tags: items 0 and 2 are equal, against "uniqueItems"".
// Throws only for a schema that json_schema_to_gbnf() refuses as well.
std::optional<std::string> find_schema_violation(std::string_view schema, std::string_view answer);

}  // namespace gannet
