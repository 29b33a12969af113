#include "engine/generation/drafting/draft_source.h"

#include <algorithm>

#include "engine/execution/draft_head.h"

namespace gannet {
namespace {

class ModelSource : public DraftSource {
 public:
  ModelSource(std::unique_ptr<Model> model, const SessionOptions& options)
      : model_(std::move(model)), session_(*model_, options) {
    session_.want_shortlists(true);
  }

  const ModelInfo& info() const override { return model_->info(); }
  int unread(std::span<const Token> text) const override {
    return std::max(int(text.size()) - shared_length(text, session_.tokens()), 1);
  }

  bool read(std::span<const Token> text, const std::atomic<bool>* cancel) override {
    session_.rewind(int(text.size()) - unread(text));
    const auto rest = text.subspan(session_.tokens().size());
    if (std::ranges::max(rest) >= info().vocabulary_size) return false;
    if (!session_.evaluate(rest, 1, cancel)) return false;
    session_.snapshot();  // Recurrent state comes back here after a wrong draft.
    return true;
  }

  bool extend(Token draft) override { return session_.evaluate({&draft, 1}); }
  LogitRow logits() override { return session_.logit_row(0); }
  std::span<const Token> tokens() override { return session_.tokens(); }

 private:
  std::unique_ptr<Model> model_;
  Session session_;
};

// The session keeps its head up to date, but for the last step, which rides with the first draft.
class HeadSource : public DraftSource {
 public:
  explicit HeadSource(DraftHead& head) : head_(head) {}

  const ModelInfo& info() const override { return head_.info(); }
  bool is_damaged() const override { return head_.is_damaged(); }
  int unread(std::span<const Token> /*text*/) const override { return 1; }
  bool read(std::span<const Token> text, const std::atomic<bool>* /*cancel*/) override {
    return head_.start_drafts(text.back());
  }
  bool extend(Token draft) override { return head_.extend_drafts(draft); }
  LogitRow logits() override { return {head_.logits()}; }
  std::span<const Token> tokens() override { return head_.tokens(); }

 private:
  DraftHead& head_;
};

}  // namespace

void check_same_vocabulary(const Tokenizer& draft, const Tokenizer& target) {
  constexpr int most_extra_tokens = 512;  // Models of one family are padded differently.
  if (std::abs(draft.size() - target.size()) > most_extra_tokens) {
    fail("it has {} tokens, and the model that it would draft for {}", draft.size(), target.size());
  }
  for (Token token = 0; token < std::min(draft.size(), target.size()); ++token) {
    const std::string own = draft.piece(token), other = target.piece(token);
    if (own == other || own.empty() || other.empty()) continue;  // Spare tokens get used in tuning.
    fail("its token {} is {:?}, and that of the model that it would draft for {:?}", token, own,
         other);
  }
}

std::unique_ptr<DraftSource> make_model_source(std::unique_ptr<Model> model,
                                               const SessionOptions& options) {
  return std::make_unique<ModelSource>(std::move(model), options);
}

std::unique_ptr<DraftSource> make_head_source(DraftHead& head) {
  return std::make_unique<HeadSource>(head);
}

}  // namespace gannet
