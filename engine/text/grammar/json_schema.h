#pragma once

#include <string>
#include <string_view>

namespace gannet {

// Returns a GBNF grammar that steers a reply towards JSON that is valid under `schema`, itself JSON
// text. No grammar can enforce every keyword: give the finished answer to find_schema_violation().
// Throws, with the path of the field, if the schema is malformed or no value fits it.
std::string json_schema_to_gbnf(std::string_view schema);

}  // namespace gannet
