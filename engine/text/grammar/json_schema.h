#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace gannet {

// Returns a GBNF grammar that steers a reply towards JSON that is valid under `schema`, itself JSON
// text. No grammar can enforce every keyword: give the finished answer to find_schema_violation().
// Throws, with the path of the field, if the schema is malformed or no value fits it.
std::string json_schema_to_gbnf(std::string_view schema);

// GBNF for values that are written like JSON's, but with bare keys and other quotes. What a schema
// says of the inside of a string is then lost. If `constant` is not set, the values are JSON.
struct ValueNotation {
  std::function<std::string(const nlohmann::ordered_json&)> constant;
  std::string any_string;
  std::string bare_key;
};

// The same as a part of a larger grammar, which must also have common_json_rules(), once. The rule
// is called `name`, and the names of its helpers start with that and a dash.
std::string json_schema_to_rules(std::string_view schema, const std::string& name,
                                 const ValueNotation& notation = {});
std::string_view common_json_rules();

}  // namespace gannet
