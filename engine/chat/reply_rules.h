#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/generation/sampling/settings.h"

namespace gannet {

struct SourceText {
  std::string text;
  std::string origin;  // The file or flag that gave it, for messages.
};

// What a user has chosen about replies, beside the sampler's named settings. A saved chat keeps it.
// What is empty has not been chosen.
struct ReplyRules {
  std::optional<SourceText> chat_template, grammar, schema;
  std::optional<int> max_tokens, reasoning_budget;  // Negative for no limit.
  std::vector<std::string> stops, dry_breakers;
  std::vector<LogitBias> biases;
  bool ignore_end = false;

  // Takes from `earlier` what is not chosen here and does not conflict with what is.
  void fill_from(const ReplyRules& earlier) {
    if (!grammar && !schema && !ignore_end) {
      grammar = earlier.grammar;
      schema = earlier.schema;
      ignore_end = earlier.ignore_end;
    }
    if (!chat_template) chat_template = earlier.chat_template;
    if (!max_tokens) max_tokens = earlier.max_tokens;
    if (!reasoning_budget) reasoning_budget = earlier.reasoning_budget;
    if (stops.empty()) stops = earlier.stops;
    if (dry_breakers.empty()) dry_breakers = earlier.dry_breakers;
    if (biases.empty()) biases = earlier.biases;
  }
};

}  // namespace gannet
