#include "engine/text/tools/parameter.h"

#include <algorithm>

#include "engine/text/grammar/keywords.h"

namespace gannet {
namespace {

using grammar::Json;

const Json& member(const Json& schema, const char* key) {
  static const Json absent;
  return schema.contains(key) ? schema[key] : absent;
}

bool names_string(const Json& schema) {
  const auto is_string = [](const Json& type) { return type == "string"; };
  return std::ranges::any_of(member(schema, "type"), is_string) ||
         std::ranges::any_of(member(schema, "anyOf"), names_string) ||
         std::ranges::any_of(member(schema, "oneOf"), names_string);
}

bool names_no_type(const Json& schema) {
  constexpr const char* keys[] = {"type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"};
  return std::ranges::none_of(keys, [&](const char* key) { return schema.contains(key); });
}

}  // namespace

std::vector<Parameter> parameters_of(const Tool& tool) {
  const Json whole = grammar::parse_json(tool.parameters);
  const Json& properties = member(whole, "properties");
  const Json& required = member(whole, "required");
  std::vector<Parameter> all;
  if (!properties.is_object()) return all;
  for (const auto& entry : properties.items()) {
    Json schema = entry.value().is_object() ? entry.value() : Json::object();
    Parameter parameter{.name = entry.key(),
                        .is_required = std::ranges::count(required, Json(entry.key())) > 0,
                        .takes_text = names_string(schema) || names_no_type(schema),
                        .takes_only_text = member(schema, "type") == "string"};
    for (const Json& choice : member(schema, "enum")) {
      if (parameter.takes_only_text && choice.is_string()) parameter.choices.push_back(choice);
    }
    const bool refers = schema.dump().find("$ref") != std::string::npos;
    for (const char* key : {"$defs", "definitions"}) {
      if (refers && whole.contains(key)) schema[key] = whole[key];
    }
    parameter.schema = schema.dump();
    all.push_back(std::move(parameter));
  }
  return all;
}

}  // namespace gannet
