#include "engine/grammar/schema_algebra.h"

#include <algorithm>
#include <cmath>

#include "kernels/error.h"

namespace gannet::grammar {
namespace {

constexpr std::string_view kAnnotations[] = {
    "$comment",    "$defs",         "$id",      "$schema",  "default", "definitions", "deprecated",
    "description", "discriminator", "examples", "readOnly", "title",   "writeOnly"};

bool is_count(const Json& v) { return v.is_number_unsigned() && v < 1'000'000'000; }
bool is_number(const Json& v) { return v.is_number(); }
bool is_string(const Json& v) { return v.is_string(); }
bool is_object(const Json& v) { return v.is_object(); }
bool is_schema(const Json& v) { return v.is_object() || v.is_boolean(); }
bool is_list(const Json& v) { return v.is_array() && !v.empty(); }
bool are_names(const Json& v) { return v.is_array() && std::all_of(v.begin(), v.end(), is_string); }
bool are_types(const Json& v) { return v.is_string() || are_names(v); }

constexpr std::pair<std::string_view, bool (*)(const Json&)> kKeywords[] = {
    {"$ref", is_string},
    {"additionalProperties", is_schema},
    {"allOf", is_list},
    {"anyOf", is_list},
    {"enum", is_list},
    {"exclusiveMaximum", is_number},
    {"exclusiveMinimum", is_number},
    {"format", is_string},
    {"items", is_schema},
    {"maxItems", is_count},
    {"maxLength", is_count},
    {"maximum", is_number},
    {"minItems", is_count},
    {"minLength", is_count},
    {"minimum", is_number},
    {"oneOf", is_list},
    {"pattern", is_string},
    {"prefixItems", is_list},
    {"properties", is_object},
    {"required", are_names},
    {"type", are_types}};

// The first of each pair applies to whatever the second does not list, so it cannot be moved to a
// schema that lists more.
constexpr std::pair<const char*, const char*> kRemainders[] = {
    {"additionalProperties", "properties"}, {"items", "prefixItems"}};

// As JSON Schema has it, the order of an object's keys does not count.
bool equal_values(const Json& a, const Json& b) {
  if (a.type() != b.type() || a.size() != b.size() || !a.is_structured()) return a == b;
  if (a.is_array()) return std::equal(a.begin(), a.end(), b.begin(), equal_values);
  for (const auto& entry : a.items()) {
    if (!b.contains(entry.key()) || !equal_values(entry.value(), b[entry.key()])) return false;
  }
  return true;
}

Json common(const Json& a, const Json& b) {
  Json both = Json::array();
  for (const auto& x : a) {
    if (std::any_of(b.begin(), b.end(), [&](const auto& y) { return equal_values(x, y); })) {
      both.push_back(x);
    }
  }
  return both;
}

Json both_of(const Json& a, const Json& b) { return {{"allOf", Json::array({a, b})}}; }

// Leaving out a reference's siblings only widens a schema, which is safe for are_disjoint().
Json followed(const Json& root, const Json& schema) {
  return schema.contains("$ref") ? normalise(resolve(root, schema["$ref"])) : schema;
}

}  // namespace

Json normalise(const Json& schema) {
  if (schema == false) fail("no value matches the schema `false`");
  if (!is_schema(schema)) fail("a schema must be an object, not {}", schema.type_name());
  Json result = Json::object();
  if (schema == true) return result;
  for (const auto& entry : schema.items()) {
    const std::string& key = entry.key();
    if (std::ranges::count(kAnnotations, key) > 0 || key.starts_with("x-") || key == "const")
      continue;
    if (key == "uniqueItems" && entry.value() == false) continue;
    const auto* keyword = std::ranges::find(kKeywords, key, [](const auto& k) { return k.first; });
    if (keyword == std::end(kKeywords)) fail("the keyword {:?} is not supported", key);
    if (!keyword->second(entry.value()))
      fail("the keyword {:?} has a value that it cannot take", key);
    result[key] = entry.value();
  }
  if (!schema.contains("const")) return result;
  return intersect(result, {{"enum", Json::array({schema["const"]})}});
}

const Json& resolve(const Json& root, const Json& reference) {
  const auto& target = reference.get_ref<const std::string&>();
  if (!target.starts_with('#'))
    fail("\"$ref\" can point only within the schema, not at {:?}", target);
  try {
    return root.at(Json::json_pointer(target.substr(1)));
  } catch (const Json::exception&) {
    fail("\"$ref\" points at {:?}, which is not there", target);
  }
}

TypeNames types_of(const Json& schema) {
  TypeNames all = {"array", "boolean", "integer", "null", "number", "object", "string"};
  if (!schema.contains("type")) return all;
  TypeNames types;
  for (const Json& name : schema["type"]) {  // A string iterates as a list of one.
    const auto& type = name.get_ref<const std::string&>();
    if (!all.contains(type)) fail("{:?} is not a type", type);
    types.insert(type);
    if (type == "number") types.insert("integer");
  }
  return types;
}

std::string type_of_value(const Json& value) {
  const bool whole = value.is_number() && std::floor(value.get<double>()) == value.get<double>();
  return whole ? "integer" : value.type_name();
}

Json intersect(Json a, const Json& b) {
  for (const auto& [rest, listed] : kRemainders) {
    if (((a.contains(rest) && b.contains(listed)) || (b.contains(rest) && a.contains(listed))) &&
        a.value(listed, Json()) != b.value(listed, Json())) {
      fail("{:?} cannot be combined with another schema's {:?}", rest, listed);
    }
  }
  for (const auto& entry : b.items()) {
    const std::string& key = entry.key();
    const Json& value = entry.value();
    if (!a.contains(key) || a[key] == value) {
      a[key] = value;
    } else if (key == "type") {
      a[key] = common(Json(types_of(a)), Json(types_of(b)));
    } else if (key == "enum") {
      a[key] = common(a[key], value);
      if (a[key].empty()) fail("no value is in both of two \"enum\" lists");
    } else if (key == "required" || key == "allOf") {
      for (const Json& item : value) {  // With no repeats, a schema that includes itself settles.
        if (std::find(a[key].begin(), a[key].end(), item) == a[key].end()) a[key].push_back(item);
      }
    } else if (key == "properties") {
      for (const auto& property : value.items()) {
        Json& own = a[key][property.key()];
        own = own.is_null() ? property.value() : both_of(own, property.value());
      }
    } else if (key == "items" || key == "additionalProperties") {
      a[key] = both_of(a[key], value);
    } else if (value.is_number()) {
      const bool is_lower_bound = key.starts_with("min") || key == "exclusiveMinimum";
      if (is_lower_bound == (value > a[key])) a[key] = value;
    } else {
      fail("two values of {:?} cannot be combined", key);
    }
  }
  return a;
}

bool are_disjoint(const Json& root, const Json& a, const Json& b, int depth) {
  const Json x = followed(root, a);
  const Json y = followed(root, b);
  const Json shared = common(Json(types_of(x)), Json(types_of(y)));
  if (shared.empty()) return true;
  if (x.contains("enum") && y.contains("enum")) return common(x["enum"], y["enum"]).empty();
  if (depth > 0 || shared != Json::array({"object"})) return false;
  const Json names = common(x.value("required", Json::array()), y.value("required", Json::array()));
  return std::any_of(names.begin(), names.end(), [&](const Json& name) {
    const auto property = [&](const Json& schema) {
      return normalise(
          schema.value("properties", Json::object()).value(name.get<std::string>(), Json(true)));
    };
    return are_disjoint(root, property(x), property(y), depth + 1);
  });
}

}  // namespace gannet::grammar
