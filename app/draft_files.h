#pragma once

#include <memory>

#include "app/cli/options/draft_options.h"
#include "app/layout.h"
#include "engine/generation/drafting/model_drafter.h"

namespace gannet::app {

// The files that a model's drafters come from. `model` must outlive it.
class DraftFiles {
 public:
  // Throws if a drafter that the options insist on is absent or unsound. A head that was only found
  // is passed over then, since the model runs without it.
  DraftFiles(const gguf::File& model, const DraftOptions& options, const HubOptions& hub);

  const gguf::File* head() const { return head_; }  // It may be the model's own. Null for none.
  bool has_model() const { return named_ != nullptr && named_.get() != head_; }

  // `session` has the context of the model that is drafted for.
  std::unique_ptr<DraftSource> load_model(const Layout& layout, const Tokenizer& target,
                                          const SessionOptions& session) const;

 private:
  void find_head(const gguf::File& model, bool is_needed);

  std::unique_ptr<gguf::File> named_;  // By -md or -hfd.
  std::unique_ptr<gguf::File> beside_;
  const gguf::File* head_ = nullptr;
};

}  // namespace gannet::app
