#include "engine/text/grammar/schema_check.h"

#include "engine/text/grammar/validator.h"
#include "kernels/base/error.h"

namespace gannet {

std::optional<std::string> find_schema_violation(std::string_view schema, std::string_view answer) {
  const grammar::SchemaDocument document(schema);
  try {
    const grammar::Json value = grammar::parse_json(answer);
    for (const auto reading : {grammar::Reading::Intent, grammar::Reading::Letter}) {
      if (auto fault = find_fault(document, document.root(), value, reading)) return fault;
    }
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("it cannot be checked: {}", error.what());
  }
}

}  // namespace gannet
