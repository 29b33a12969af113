#include <nlohmann/json.hpp>

#include "engine/text/jinja/template.h"
#include "engine/text/nesting.h"

namespace gannet::jinja {
namespace {

constexpr int kMaxNesting = 64;

Value convert(const nlohmann::ordered_json& json, int& depth) {
  const Nesting nesting(depth, kMaxNesting);
  if (json.is_string()) return Value::text(json.get_ref<const std::string&>(), true);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer() && json.get<double>() < 0x1p63) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_array()) {
    List items;
    for (const auto& item : json) items.push_back(convert(item, depth));
    return items;
  }
  if (!json.is_object()) return None();
  Dict entries;
  for (const auto& entry : json.items()) {
    entries.emplace_back(Value::text(entry.key(), true), convert(entry.value(), depth));
  }
  return entries;
}

}  // namespace

Value from_json(const nlohmann::ordered_json& json) {
  int depth = 0;
  return convert(json, depth);
}

}  // namespace gannet::jinja
