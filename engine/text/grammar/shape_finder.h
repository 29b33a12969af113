#pragma once

#include "engine/text/grammar/schema_document.h"
#include "engine/text/grammar/shape.h"

namespace gannet::grammar {

// Takes the logic out of schemas: references, allOf, anyOf, oneOf, not, if and dependencies.
class ShapeFinder {
 public:
  ShapeFinder(const SchemaDocument& document, JsonStrings& strings)
      : document_(document), strings_(strings) {}

  const Shapes& shapes_of(const Goal& goal);  // None if no value meets it.
  bool is_possible(const Goal& goal);
  Goal member_goal(const Shape& shape, const std::string& name) const;
  // Names the innermost part of an impossible goal that no value meets.
  std::string why_impossible(const Goal& goal, int depth = 0);

 private:
  class Search;

  const SchemaDocument& document_;
  JsonStrings& strings_;
  std::map<Goal, std::optional<Shapes>> shapes_;  // Nothing while they are being found.
  int depth_ = 0;                                 // Of goals within goals.
  int nesting_ = 0;                               // Of schemas within schemas.
  size_t steps_ = 0;
};

}  // namespace gannet::grammar
