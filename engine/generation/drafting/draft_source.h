#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "engine/execution/model.h"
#include "engine/execution/session.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

// A cheap network that guesses at a model's logits: a smaller model, or the model's draft head.
class DraftSource {
 public:
  virtual ~DraftSource() = default;

  virtual const ModelInfo& info() const = 0;
  virtual bool is_damaged() const { return false; }
  // How many tokens read() would spend time on: at least the last.
  virtual int unread(std::span<const Token> text) const = 0;
  // These two give logits() for what follows, unless they return false. `text` ends with a token
  // that the model has chosen, and not yet run.
  virtual bool read(std::span<const Token> text, const std::atomic<bool>* cancel) = 0;
  virtual bool extend(Token draft) = 0;
  virtual LogitRow logits() = 0;
  virtual std::span<const Token> tokens() = 0;  // Those that it has read, with the drafts.
};

// Throws, naming the first token that differs, unless the two models number their tokens alike.
void check_same_vocabulary(const Tokenizer& draft, const Tokenizer& target);

// `options` has the context of the model that is drafted for.
std::unique_ptr<DraftSource> make_model_source(std::unique_ptr<Model> model,
                                               const SessionOptions& options);
std::unique_ptr<DraftSource> make_head_source(DraftHead& head);

}  // namespace gannet
