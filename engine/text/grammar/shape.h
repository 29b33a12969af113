#pragma once

#include <map>
#include <optional>
#include <set>

#include "engine/text/grammar/json_numbers.h"
#include "engine/text/grammar/json_strings.h"

namespace gannet::grammar {

using Schemas = std::vector<const Json*>;

template <typename T>
bool has(const std::vector<T>& list, const T& item) {
  return std::ranges::find(list, item) != list.end();
}

template <typename T>
void add_once(std::vector<T>& list, const T& item) {
  if (!has(list, item)) list.push_back(item);
}

// The schemas that one value has to match, and those that it has to fail.
struct Goal {
  Schemas wanted, unwanted;

  auto operator<=>(const Goal&) const = default;  // NOLINT(modernize-use-nullptr)
};

// One way to meet a goal. It leaves out what would cost too much, for the final check to find.
struct Shape {
  Types types = kAnyType;
  std::optional<std::vector<const Json*>> values;  // If there are these, nothing else counts.
  Schemas parts;     // Every schema that applies. Their items and members are read from here.
  Schemas unwanted;  // Those that it has yet to be made to fail.

  NumberShape number;
  StringShape string;
  Counts items, members;
  Schemas unwanted_first_item;
  std::vector<std::string> required;
  std::set<std::string> absent;
  std::map<std::string, Schemas> unwanted_members;

  Schemas all_of(std::string_view keyword) const;  // Its value in each part that has it.
  std::vector<std::string> listed_names() const;   // Under `properties` or required, in order.
  Goal item_goal(size_t index) const;
  Goal member_goal(std::optional<std::string_view> name, const PatternTest& applies) const;
};
using Shapes = std::vector<Shape>;

void narrow(Shape& shape, const Json& schema);  // By those keywords that offer no choice.
void take_hints(Shape& shape);  // Narrows it by what its schemas mean, but do not demand.

// Proposes a narrower shape: the values of `types` only, after `change`.
using Offer = std::function<void(Types types, const std::function<void(Shape&)>& change)>;
// Offers ways for `shape` to fail one of the keywords that narrow() reads, or a listed property.
void offer_failures(const Shape& shape, const Json& schema, const Offer& offer);
// Offers the ways that are odd or unsure, for when none of those is possible.
void offer_last_resorts(const Json& schema, const Offer& offer);

}  // namespace gannet::grammar
