#pragma once

// What can be said about JSON schemas without a grammar.

#include <nlohmann/json.hpp>
#include <set>
#include <string>

namespace gannet::grammar {

using Json = nlohmann::ordered_json;
using TypeNames = std::set<std::string, std::less<>>;

// An object with no annotations, and `const` written as `enum`. Throws for a keyword that is not
// supported, or whose value has the wrong type. It looks at one level only.
Json normalise(const Json& schema);

// The schema that a `$ref` points at within `root`.
const Json& resolve(const Json& root, const Json& reference);

// The functions below take normalised schemas.

// The types that `type` allows. Where it allows "number", this holds "integer" too.
TypeNames types_of(const Json& schema);
std::string type_of_value(const Json& value);

// One schema that asks for all that both do. Throws, naming the keyword, if it cannot write one.
Json intersect(Json a, const Json& b);

// Whether no value can match both, by their types, their enums or those of a required property.
bool are_disjoint(const Json& root, const Json& a, const Json& b, int depth = 0);

}  // namespace gannet::grammar
