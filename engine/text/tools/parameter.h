#pragma once

#include <string>
#include <vector>

#include "engine/text/tools/tools.h"

namespace gannet {

// One of a tool's listed arguments, for the syntaxes that write each by itself.
struct Parameter {
  std::string name;
  std::string schema;  // Its own, with the definitions that it may refer to.
  bool is_required = false;
  bool takes_text = false;           // Its schema names the type "string", or names no type.
  bool takes_only_text = false;      // It names no other.
  std::vector<std::string> choices;  // Then its `enum`, if it has one.
};

std::vector<Parameter> parameters_of(const Tool& tool);

}  // namespace gannet
