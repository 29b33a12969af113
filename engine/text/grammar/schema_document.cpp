#include "engine/text/grammar/schema_document.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <unordered_set>

#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool is_schema(const Json& v) { return v.is_object() || v.is_boolean(); }
bool are_names(const Json& v) {
  return v.is_array() && std::all_of(v.begin(), v.end(), std::mem_fn(&Json::is_string));
}

// What the value of a keyword has to be, if it is something else. Unknown keywords take anything.
const char* unmet_need(std::string_view key, const Json& v) {
  const auto need = [](bool met, const char* what) { return met ? nullptr : what; };
  if (is_among(key, {"minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains",
                     "minProperties", "maxProperties"})) {
    return need(type_of(v) == kInteger && v.get<double>() >= 0, "a count");
  }
  if (is_among(key, {"minimum", "maximum"})) return need(v.is_number(), "a number");
  if (is_among(key, {"exclusiveMinimum", "exclusiveMaximum"})) {
    return need(v.is_number() || v.is_boolean(), "a number");
  }
  if (key == "multipleOf") return need(v.is_number() && v.get<double>() > 0, "a number above 0");
  if (key == "uniqueItems") return need(v.is_boolean(), "true or false");
  if (key == "required") return need(are_names(v) || v.is_boolean(), "a list of names");
  if (is_among(key, {"$ref", "$dynamicRef", "$recursiveRef", "pattern", "format"})) {
    return need(v.is_string(), "a string");
  }
  if (is_among(key, {"enum", "allOf", "anyOf", "oneOf", "prefixItems"})) {
    return need(v.is_array(), "a list");
  }
  if (is_among(key, {"properties", "patternProperties", "dependencies", "dependentRequired",
                     "dependentSchemas"})) {
    return need(v.is_object(), "an object");
  }
  return nullptr;
}

// `relative`, which has no fragment, as seen from the URI `base`.
std::string join(const std::string& base, const std::string& relative) {
  if (relative.empty()) return base;
  if (relative.find(':') < relative.find('/')) return relative;
  const size_t slashes = base.find("//");
  const size_t path =
      slashes == std::string::npos ? 0 : std::min(base.find('/', slashes + 2), base.size());
  const std::string own = base.substr(path);
  const auto folder = std::filesystem::path(own.starts_with('/') ? own : "/" + own).parent_path();
  return base.substr(0, path) + (folder / relative).lexically_normal().generic_string();
}

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = uint8_t(text[at]);
    const char* digits = text.data() + at + 1;
    if (uint8_t code = 0; byte == '%' && at + 2 < text.size() &&
                          std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      byte = code;
      at += 2;
    }
    bytes += char(byte);
  }
  return bytes;
}

const Json* find_pointer(const Json& within, const std::string& pointer) {
  try {
    return &within.at(Json::json_pointer(pointer));
  } catch (const Json::exception&) {
    return nullptr;
  }
}

std::string text_at(const Json& schema, std::string_view key) {
  const Json* value = find_key(schema, key);
  return value != nullptr && value->is_string() ? value->get<std::string>() : "";
}

}  // namespace

SchemaDocument::SchemaDocument(std::string_view text) : root_(parse_json(text)) {
  index(root_, {.base = &named_.emplace("", &root_).first->first}, Role::Schema);
  std::vector<const Json*> pending = {&root_};
  for (const auto& [uri, named] : named_) {  // A dynamic reference may lead to any of these.
    if (named->contains("$dynamicAnchor") || named->contains("$recursiveAnchor"))
      pending.push_back(named);
  }
  for (std::unordered_set<const Json*> reached; !pending.empty();) {
    const Json& schema = *pending.back();
    pending.pop_back();
    if (!reached.insert(&schema).second) continue;
    try {
      if (!is_schema(schema)) fail("a schema must be an object, not {}", schema.type_name());
      if (schema.is_boolean()) continue;
      for (const auto& [key, value] : schema.get_ref<const Json::object_t&>()) {
        std::ranges::copy(check_keyword(schema, key, value), std::back_inserter(pending));
      }
    } catch (const Error& error) {
      fail("at {}: {}", path_of(schema), error.what());
    }
  }
}

void SchemaDocument::index(const Json& part, Place place, Role role) {
  if (role == Role::Schema && part.is_object()) read_names(part, place);
  places_[&part] = place;
  place.parent = &part;
  if (!part.is_structured()) return;
  for (const auto& entry : part.items()) {
    Role inner = role == Role::Data ? Role::Data : Role::Schema;
    if (role == Role::Schema && part.is_object()) {
      if (is_among(entry.key(), {"enum", "const", "default", "examples"})) inner = Role::Data;
      if (is_among(entry.key(), {"properties", "patternProperties", "$defs", "definitions"})) {
        inner = Role::SchemasByName;
      }
    }
    index(entry.value(), place, inner);
  }
}

// Reads a schema's draft, and the names by which others may refer to it.
void SchemaDocument::read_names(const Json& schema, Place& place) {
  constexpr std::pair<const char*, int> kDrafts[] = {{"draft-03", 3},   {"draft-04", 4},
                                                     {"draft-06", 6},   {"draft-07", 7},
                                                     {"2019-09", 2019}, {"2020-12", 2020}};
  const std::string dialect = text_at(schema, "$schema");
  for (const auto& [name, draft] : kDrafts) {
    if (dialect.find(name) != std::string::npos) place.draft = draft;
  }
  const bool is_root = &schema == &root_;
  std::string id = text_at(schema, place.draft <= 4 ? "id" : "$id");
  if (id.empty() && is_root) id = text_at(schema, "id") + text_at(schema, "$id");
  if (place.draft <= 7 && schema.contains("$ref") && !is_root) return;
  const size_t hash = std::min(id.find('#'), id.size());
  if (hash > 0)
    place.base = &named_.emplace(join(*place.base, id.substr(0, hash)), &schema).first->first;
  for (const std::string& anchor :
       {id.substr(std::min(hash + 1, id.size())), text_at(schema, "$anchor"),
        text_at(schema, "$dynamicAnchor")}) {
    if (!anchor.empty()) named_.emplace(*place.base + "#" + anchor, &schema);
  }
}

// Returns the schemas that the keyword applies.
std::vector<const Json*> SchemaDocument::check_keyword(const Json& schema, const std::string& key,
                                                       const Json& value) {
  if (const char* need = unmet_need(key, value)) fail("{:?} must be {}", key, need);
  if (draft_of(schema) == 3 && is_among(key, {"extends", "disallow", "divisibleBy"})) {
    fail("draft 3's {:?} is not supported", key);
  }
  if (key == "type") types_allowed_by(schema);
  if (key == "pattern") matcher(value.get<std::string>());
  if (std::ranges::count(kReferenceKeywords, key) > 0) return {targets_[&value] = &resolve(value)};

  std::vector<const Json*> parts;
  const bool is_dependency = std::ranges::count(kDependencyKeywords, key) > 0;
  if (is_dependency || (key == "items" && value.is_array()) ||
      is_among(key,
               {"allOf", "anyOf", "oneOf", "prefixItems", "properties", "patternProperties"})) {
    for (const auto& entry : value.items()) {
      if (key == "patternProperties") matcher(entry.key());
      if (!is_dependency || !are_names(entry.value())) parts.push_back(&entry.value());
    }
  } else if (is_among(key, {"not", "if", "then", "else", "items", "additionalItems", "contains",
                            "additionalProperties", "propertyNames", "unevaluatedItems",
                            "unevaluatedProperties"})) {
    parts.push_back(&value);
  }
  return parts;
}

const Json& SchemaDocument::resolve(const Json& reference) const {
  const auto& uri = reference.get_ref<const std::string&>();
  const size_t hash = std::min(uri.find('#'), uri.size());
  const auto resource = named_.find(join(*places_.at(&reference).base, uri.substr(0, hash)));
  if (resource == named_.end()) fail("\"$ref\" can point only within the schema, not at {:?}", uri);
  const std::string fragment = percent_decoded(uri.substr(std::min(hash + 1, uri.size())));
  const Json* target = find_pointer(*resource->second, fragment);
  if (const auto anchor = named_.find(resource->first + "#" + fragment);
      target == nullptr && anchor != named_.end()) {
    target = anchor->second;
  }
  // Many schemas give their parts an id as a mere label, and still point from the root.
  if (target == nullptr && hash == 0) target = find_pointer(root_, fragment);
  if (target == nullptr) fail("\"$ref\" points at {:?}, which is not there", uri);
  return *target;
}

const Json& SchemaDocument::target_of(const Json& reference,
                                      std::span<const Json* const> scope) const {
  const Json& target = *targets_.at(&reference);
  const Json& holder = *places_.at(&reference).parent;
  if (&reference == find_key(holder, "$ref")) return target;

  // A dynamic anchor gives way to the outermost one of the same name.
  const bool recursive = &reference == find_key(holder, "$recursiveRef");
  const char* key = recursive ? "$recursiveAnchor" : "$dynamicAnchor";
  const std::string fragment = recursive ? "" : "#" + text_at(target, key);
  const auto is_dynamic = [&](const Json& schema) {
    return find_key(schema, key) != nullptr && schema[key] != false;
  };
  if (!is_dynamic(target) || !reference.get_ref<const std::string&>().ends_with(fragment))
    return target;
  for (const Json* outer : scope) {
    const auto found = named_.find(*places_.at(outer).base + fragment);
    if (found != named_.end() && is_dynamic(*found->second)) return *found->second;
  }
  return target;
}

bool SchemaDocument::is_only_a_reference(const Json& schema) const {
  return find_key(schema, "$ref") != nullptr && draft_of(schema) <= 7;
}

std::string SchemaDocument::path_of(const Json& part) const {
  const Json* parent = places_.at(&part).parent;
  if (parent == nullptr) return "#";
  auto entry = parent->items().begin();
  while (&entry.value() != &part) ++entry;
  return path_of(*parent) + pointer_step(entry.key());
}

const Matcher& SchemaDocument::matcher(const std::string& pattern, Matcher::Dialect dialect) const {
  return matchers_.try_emplace({pattern, dialect}, pattern, dialect).first->second;
}

}  // namespace gannet::grammar
