#pragma once

#include <memory>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/generation/drafting/drafter.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

// Throws, naming the first token that differs, unless the two models number their tokens alike.
void check_same_vocabulary(const Tokenizer& draft, const Tokenizer& target);

// Proposes what a smaller model would write. `options` has the context of the model that is drafted
// for, and `target` describes it.
std::unique_ptr<Drafter> make_model_drafter(std::unique_ptr<Model> model,
                                            const SessionOptions& options, const ModelInfo& target);

}  // namespace gannet
