#pragma once

// Reads JSON values, and the keywords of one schema, in the spelling of any draft.

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/grammar/counts.h"

namespace gannet::grammar {

using Json = nlohmann::ordered_json;

Json parse_json(std::string_view text);  // Throws if it is not JSON, or nests too deeply.
const Json* find_key(const Json& object, std::string_view key);  // Null if it is not there.
std::string pointer_step(std::string_view key);  // A slash and the key, as a JSON pointer has it.

// The kinds of value, as bits. A number is either an integer or a fraction.
using Types = unsigned;
constexpr Types kNull = 1, kBoolean = 2, kInteger = 4, kFraction = 8, kString = 16, kArray = 32,
                kObject = 64, kNumber = kInteger | kFraction, kAnyType = 127;
Types type_of(const Json& value);
Types types_allowed_by(const Json& schema);  // By its own `type`.

// The members of the object under `keyword`. None if it is absent.
const Json::object_t& entries(const Json& schema, std::string_view keyword);
Counts counts_of(const Json& schema, const char* least_key, const char* most_key);

// A schema's leading items, and the schema of those after them, however its draft spells the two.
struct Items {
  std::span<const Json> leading;
  const Json* rest = nullptr;
};
Items items_of(const Json& schema);

constexpr const char* kReferenceKeywords[] = {"$ref", "$dynamicRef", "$recursiveRef"};
constexpr const char* kDependencyKeywords[] = {"dependencies", "dependentRequired",
                                               "dependentSchemas"};

// A long double holds every double and every 64-bit integer.
inline long double exactly(const Json& number) { return number.get<long double>(); }

// As JSON Schema has it: 1 is 1.0, and the order of an object's keys does not count.
bool same_value(const Json& a, const Json& b);

// A fractional step divides in floating point, as other validators do: 0.3 is no multiple of 0.1.
bool is_multiple(const Json& number, const Json& step);

// A schema's lower or upper limit on numbers, in either draft's spelling.
struct Bound {
  long double value;
  bool exclusive;
};
std::vector<Bound> lower_bounds(const Json& schema);
std::vector<Bound> upper_bounds(const Json& schema);

// Those in `required`, and those that say `"required": true` themselves, as in draft 3.
std::vector<std::string> required_names(const Json& schema);

// The parts of `schema` that apply to a member. `name` is absent for one that no schema lists, and
// `applies` says whether it matches a pattern.
using PatternTest = std::function<bool(const std::string& pattern)>;
std::vector<const Json*> member_schemas(const Json& schema, std::optional<std::string_view> name,
                                        const PatternTest& applies);

}  // namespace gannet::grammar
