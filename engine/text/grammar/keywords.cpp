#include "engine/text/grammar/keywords.h"

#include <algorithm>
#include <cmath>

#include "engine/files/json_node.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

constexpr int kMaxNesting = 200;

Types type_named(const Json& name) {
  constexpr std::pair<std::string_view, Types> kNames[] = {
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kNumber},
      {"string", kString}, {"array", kArray},     {"object", kObject},   {"any", kAnyType}};
  for (const auto& [known, types] : kNames) {
    if (name.is_string() && name.get_ref<const std::string&>() == known) return types;
  }
  fail("{} is not a type", name.dump());
}

std::vector<Bound> bounds(const Json& schema, const char* closed_key, const char* open_key) {
  std::vector<Bound> result;
  const Json* open = find_key(schema, open_key);
  if (const Json* closed = find_key(schema, closed_key)) {
    result.push_back({exactly(*closed), open != nullptr && *open == true});
  }
  if (open != nullptr && open->is_number()) result.push_back({exactly(*open), true});
  return result;
}

}  // namespace

Json parse_json(std::string_view text) {
  try {
    check_json_limits(text, {.depth = kMaxNesting + 1});
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("it is not JSON: {}", cause.substr(cause.find(' ') + 1));  // After the library's own id.
  }
}

const Json* find_key(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (name == key) return &value;
  }
  return nullptr;
}

std::string pointer_step(std::string_view key) {
  const std::string quoted = Json((Json::json_pointer() / std::string(key)).to_string()).dump();
  return quoted.substr(1, quoted.size() - 2);  // A line feed in a key stays escaped.
}

Types type_of(const Json& value) {
  if (!value.is_number()) return type_named(value.type_name());
  return std::floor(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
}

Types types_allowed_by(const Json& schema) {
  const Json* names = find_key(schema, "type");
  if (names == nullptr) return kAnyType;
  if (!names->is_array()) return type_named(*names);
  Types types = 0;
  for (const Json& name : *names) types |= type_named(name);
  return types;
}

const Json::object_t& entries(const Json& schema, std::string_view keyword) {
  static const Json::object_t none;
  const Json* value = find_key(schema, keyword);
  return value != nullptr ? value->get_ref<const Json::object_t&>() : none;
}

Counts counts_of(const Json& schema, const char* least_key, const char* most_key) {
  const auto count = [&](const char* key, int fallback) {
    const Json* value = find_key(schema, key);
    return value != nullptr ? int(std::min<long double>(exactly(*value), Counts::kAny)) : fallback;
  };
  return {count(least_key, 0), count(most_key, Counts::kAny)};
}

Items items_of(const Json& schema) {
  const Json* items = find_key(schema, "items");
  if (items != nullptr && items->is_array()) {
    return {items->get_ref<const Json::array_t&>(), find_key(schema, "additionalItems")};
  }
  const Json* prefix = find_key(schema, "prefixItems");
  if (prefix == nullptr) return {.rest = items};
  return {prefix->get_ref<const Json::array_t&>(), items};
}

bool same_value(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number()) return exactly(a) == exactly(b);
  if (a.type() != b.type() || a.size() != b.size()) return false;
  if (a.is_array()) return std::equal(a.begin(), a.end(), b.begin(), same_value);
  if (!a.is_object()) return a == b;
  return std::ranges::all_of(a.get_ref<const Json::object_t&>(), [&](const auto& member) {
    return b.contains(member.first) && same_value(member.second, b[member.first]);
  });
}

bool is_multiple(const Json& number, const Json& step) {
  const double quotient = number.get<double>() / step.get<double>();
  if (step.is_number_float() && std::isfinite(quotient)) return quotient == std::floor(quotient);
  return std::fmod(exactly(number), exactly(step)) == 0;
}

std::vector<Bound> lower_bounds(const Json& schema) {
  return bounds(schema, "minimum", "exclusiveMinimum");
}

std::vector<Bound> upper_bounds(const Json& schema) {
  return bounds(schema, "maximum", "exclusiveMaximum");
}

std::vector<std::string> required_names(const Json& schema) {
  std::vector<std::string> names;
  if (const Json* listed = find_key(schema, "required"); listed != nullptr && listed->is_array())
    listed->get_to(names);
  for (const auto& [name, part] : entries(schema, "properties")) {
    if (const Json* own = find_key(part, "required"); own != nullptr && *own == true)
      names.push_back(name);
  }
  return names;
}

std::vector<const Json*> member_schemas(const Json& schema, std::optional<std::string_view> name,
                                        const PatternTest& applies) {
  std::vector<const Json*> parts;
  if (const Json* properties = find_key(schema, "properties"); properties != nullptr && name) {
    if (const Json* part = find_key(*properties, *name)) parts.push_back(part);
  }
  for (const auto& [pattern, part] : entries(schema, "patternProperties")) {
    if (applies(pattern)) parts.push_back(&part);
  }
  const Json* additional = find_key(schema, "additionalProperties");
  if (parts.empty() && additional != nullptr) parts.push_back(additional);
  return parts;
}

}  // namespace gannet::grammar
