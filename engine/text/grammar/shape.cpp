#include "engine/text/grammar/shape.h"

namespace gannet::grammar {
namespace {

struct CountedType {
  Types type;
  const char *least_key, *most_key;
  Counts& (*of)(Shape&);
};
constexpr CountedType kCountedTypes[] = {
    {kString, "minLength", "maxLength", [](Shape& s) -> Counts& { return s.string.length; }},
    {kArray, "minItems", "maxItems", [](Shape& s) -> Counts& { return s.items; }},
    {kObject, "minProperties", "maxProperties", [](Shape& s) -> Counts& { return s.members; }}};

std::optional<std::vector<const Json*>> constants_of(const Json& schema) {
  if (const Json* only = find_key(schema, "const")) return std::vector{only};
  const Json* list = find_key(schema, "enum");
  if (list == nullptr) return std::nullopt;
  std::vector<const Json*> values;
  for (const Json& value : *list) values.push_back(&value);
  return values;
}

void offer_other_values(const std::vector<const Json*>& constants, Types types,
                        const Offer& offer) {
  std::set<long double> numbers;
  std::vector<std::string> strings;
  for (const Json* value : constants) {
    if (value->is_number()) numbers.insert(exactly(*value));
    if (value->is_string()) strings.push_back(*value);
  }
  offer(types & kString, [&](Shape& way) {
    std::ranges::copy(strings, std::back_inserter(way.string.unwanted_values));
  });
  std::optional<long double> below;
  const auto offer_gap = [&](std::optional<long double> above) {
    offer(types & kNumber, [&](Shape& way) {
      if (below) way.number.lower.push_back({*below, true});
      if (above) way.number.upper.push_back({*above, true});
    });
    below = above;
  };
  std::ranges::for_each(numbers, offer_gap);
  offer_gap(std::nullopt);
}

void offer_bad_member(const std::string& name, const Json& unwanted, const Offer& offer) {
  offer(kObject, [&](Shape& way) {
    add_once(way.required, name);
    add_once(way.unwanted_members[name], &unwanted);
  });
}

void offer_other_members(const Shape& shape, const Json& schema, const Offer& offer) {
  const std::vector<std::string> listed = shape.listed_names();
  for (const std::string& name : required_names(schema)) {
    offer(kObject, [&](Shape& way) { way.absent.insert(name); });
    if (!listed.empty() && !has(listed, name) && shape.types == kObject)
      return;  // That costs nothing.
  }
  const bool has_patterns = schema.contains("patternProperties");
  for (const std::string& name : listed) {
    const Schemas parts = member_schemas(schema, name, [](const std::string&) { return false; });
    const bool is_sure = !has_patterns || entries(schema, "properties").count(name) > 0;
    if (!parts.empty() && is_sure) offer_bad_member(name, *parts.front(), offer);
  }
}

}  // namespace

Schemas Shape::all_of(std::string_view keyword) const {
  Schemas found;
  for (const Json* part : parts) {
    if (const Json* value = find_key(*part, keyword)) found.push_back(value);
  }
  return found;
}

std::vector<std::string> Shape::listed_names() const {
  std::vector<std::string> names;
  for (const Json* part : parts) {
    for (const auto& property : entries(*part, "properties")) add_once(names, property.first);
  }
  for (const std::string& name : required) add_once(names, name);
  return names;
}

Goal Shape::item_goal(size_t index) const {
  Goal goal{.unwanted = index == 0 ? unwanted_first_item : Schemas()};
  for (const Json* part : parts) {
    const auto [leading, rest] = items_of(*part);
    if (const Json* item = index < leading.size() ? &leading[index] : rest)
      add_once(goal.wanted, item);
  }
  if (goal.wanted.empty() && all_of("contains").empty()) goal.wanted = all_of("unevaluatedItems");
  return goal;
}

Goal Shape::member_goal(std::optional<std::string_view> name, const PatternTest& applies) const {
  Goal goal;
  for (const Json* part : parts) {
    for (const Json* member : member_schemas(*part, name, applies)) add_once(goal.wanted, member);
  }
  if (goal.wanted.empty()) goal.wanted = all_of("unevaluatedProperties");
  if (name && unwanted_members.contains(std::string(*name)))
    goal.unwanted = unwanted_members.at(std::string(*name));
  return goal;
}

void narrow(Shape& shape, const Json& schema) {
  shape.parts.push_back(&schema);
  shape.types &= types_allowed_by(schema);
  if (const auto constants = constants_of(schema)) {
    if (!shape.values) {
      shape.values = constants;
    } else {
      std::erase_if(*shape.values, [&](const Json* a) {
        return std::ranges::none_of(*constants, [&](const Json* b) { return same_value(*a, *b); });
      });
    }
  }
  for (const auto& [type, least, most, of] : kCountedTypes)
    of(shape) = of(shape) & counts_of(schema, least, most);
  std::ranges::copy(lower_bounds(schema), std::back_inserter(shape.number.lower));
  std::ranges::copy(upper_bounds(schema), std::back_inserter(shape.number.upper));
  if (const Json* step = find_key(schema, "multipleOf")) shape.number.step = step;
  if (const Json* pattern = find_key(schema, "pattern"))
    add_once(shape.string.patterns, pattern->get<std::string>());
  if (const Json* name = find_key(schema, "format"); name != nullptr && !shape.string.format) {
    shape.string.format = find_format(name->get<std::string>());
  }
  for (const std::string& name : required_names(schema)) add_once(shape.required, name);
  if (const Json* unwanted = find_key(schema, "not")) shape.unwanted.push_back(unwanted);
}

void take_hints(Shape& shape) {
  const auto says = [&](std::initializer_list<const char*> keys) {
    return std::ranges::any_of(keys, [&](const char* key) { return !shape.all_of(key).empty(); });
  };
  if (!says({"type"}) && !shape.values) {  // The keywords of one type say that it is wanted.
    Types types = 0;
    if (says({"properties", "required", "additionalProperties", "patternProperties",
              "propertyNames", "minProperties", "maxProperties"}))
      types |= kObject;
    if (says({"items", "prefixItems", "minItems", "maxItems", "contains", "uniqueItems"}))
      types |= kArray;
    if (says({"pattern", "minLength", "maxLength"}) || shape.string.format) types |= kString;
    if (says({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}))
      types |= kNumber;
    if ((shape.types & types) != 0) shape.types &= types;
  }
  for (const Json* discriminator : shape.all_of("discriminator")) {  // Readers choose by this tag.
    const Json* tag = find_key(*discriminator, "propertyName");
    if (tag != nullptr && tag->is_string() && has(shape.listed_names(), tag->get<std::string>()))
      add_once(shape.required, tag->get<std::string>());
  }
}

void offer_failures(const Shape& shape, const Json& schema, const Offer& offer) {
  Types types = types_allowed_by(schema);
  if (const auto constants = constants_of(schema)) {
    Types listed = 0;
    for (const Json* value : *constants) listed |= type_of(*value);
    types &= listed;
    offer_other_values(*constants, types, offer);
  }
  offer(~types, [](Shape&) {});
  offer_other_members(shape, schema, offer);
  for (const CountedType& counted : kCountedTypes) {
    const Counts counts = counts_of(schema, counted.least_key, counted.most_key);
    const auto offer_counts = [&](Counts others) {
      offer(counted.type, [&](Shape& way) { counted.of(way) = counted.of(way) & others; });
    };
    if (counts.least > 0) offer_counts({.most = counts.least - 1});
    if (counts.most != Counts::kAny) offer_counts({.least = counts.most + 1});
  }
  for (const Bound& bound : lower_bounds(schema)) {
    offer(kNumber, [&](Shape& way) {
      way.number.upper.push_back({bound.value, !bound.exclusive});
    });
  }
  for (const Bound& bound : upper_bounds(schema)) {
    offer(kNumber, [&](Shape& way) {
      way.number.lower.push_back({bound.value, !bound.exclusive});
    });
  }
  if (const Json* pattern = find_key(schema, "pattern")) {
    offer(kString,
          [&](Shape& way) { add_once(way.string.unwanted_patterns, pattern->get<std::string>()); });
  }
  const Items items = items_of(schema);
  if (const Json* first = items.leading.empty() ? items.rest : items.leading.data()) {
    offer(kArray, [&](Shape& way) {
      way.items = way.items & Counts{.least = 1};
      add_once(way.unwanted_first_item, first);
    });
  }
}

void offer_last_resorts(const Json& schema, const Offer& offer) {
  for (const auto& [name, part] : entries(schema, "properties"))
    offer_bad_member(name, part, offer);
  constexpr std::pair<const char*, Types> kLeftToTheCheck[] = {{"if", kAnyType},
                                                               {"$dynamicRef", kAnyType},
                                                               {"$recursiveRef", kAnyType},
                                                               {"multipleOf", kNumber},
                                                               {"enum", kArray | kObject},
                                                               {"const", kArray | kObject},
                                                               {"uniqueItems", kArray},
                                                               {"contains", kArray},

                                                               {"unevaluatedItems", kArray},
                                                               {"patternProperties", kObject},
                                                               {"propertyNames", kObject},
                                                               {"dependencies", kObject},
                                                               {"dependentRequired", kObject},
                                                               {"dependentSchemas", kObject},
                                                               {"unevaluatedProperties", kObject}};
  Types unsure = items_of(schema).leading.empty() ? 0 : kArray;
  for (const auto& [keyword, types] : kLeftToTheCheck)
    unsure |= schema.contains(keyword) ? types : 0;
  if (const Json* others = find_key(schema, "additionalProperties");
      others != nullptr && *others != true) {
    offer(kObject, [&](Shape& way) {
      if (way.listed_names().empty())
        way.members = way.members & Counts{.least = 1};
      else
        way.types &= unsure;
    });
  }
  offer(unsure, [](Shape&) {});
}

}  // namespace gannet::grammar
