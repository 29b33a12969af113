#pragma once

#include <string>
#include <string_view>

namespace gannet {

// Returns a GBNF grammar whose every text is JSON that is valid under `schema`, itself JSON text.
// Throws, naming the keyword, if the schema asks for something that the grammar would not enforce.
std::string json_schema_to_gbnf(std::string_view schema);

}  // namespace gannet
