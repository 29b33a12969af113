#pragma once

#include "engine/generation/generation.h"

namespace gannet::app {

// Starts `count` replies to random prompts of `depth` tokens, as `gannet batch` runs them. Returns
// the seconds from when all the prompts are read, as `on_read` hears, until each reply has `tokens`
// more.
double time_streams(const LanguageModel& model, int count, int depth, int tokens,
                    const std::function<Token()>& any_token, const std::function<void()>& on_read);

}  // namespace gannet::app
