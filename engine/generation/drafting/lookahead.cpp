#include "engine/generation/drafting/lookahead.h"

#include <algorithm>

#include "kernels/base/stopwatch.h"

namespace gannet {

Lookahead::Lookahead(Session& session, Speculation* speculation, const SamplerSettings& sampling,
                     const std::atomic<bool>* cancel)
    : session_(session),
      speculation_(session.exact_rows() > 1 ? speculation : nullptr),
      cancel_(cancel),
      text_(session.tokens().begin(), session.tokens().end()),
      step_{text_.back()} {
  if (speculation_ == nullptr) return;
  for (const auto& drafter : speculation_->drafters) drafter->start(sampling);
}

void Lookahead::advance(Token token, int place, int most_after) {
  const bool was_drafted = row_ + 1 < int(step_.size()) && step_[row_ + 1] == token;
  if (!was_drafted) settle();
  text_.push_back(token);
  if (speculation_ != nullptr) {
    for (const auto& drafter : speculation_->drafters) drafter->observe(text_);
  }
  if (was_drafted) {
    ++row_;
    ++accepted_;
    return;
  }

  // The last token of a reply needs no logits, so it is not worth a row.
  step_ = draft(place + 1, most_after - 1);
  drafted_ += int(step_.size());
  step_.insert(step_.begin(), token);
  row_ = 0;
  session_.prepare_drafts(step_);
  const Stopwatch stopwatch;
  session_.evaluate_drafts(step_);
  if (speculation_ != nullptr) speculation_->costs.record(int(step_.size()), stopwatch.seconds());
}

void Lookahead::settle() { session_.take_back(int(session_.tokens().size() - text_.size())); }

std::vector<Token> Lookahead::draft(int place, int most) const {
  if (speculation_ == nullptr || !speculation_->costs.known()) return {};
  most = std::min({most, speculation_->most_drafts, session_.draft_room()});
  if (most < 1) return {};
  const DraftRequest request{text_, place, most, speculation_->costs, cancel_};
  Drafter* best = nullptr;
  double best_rate = 0;
  for (const auto& drafter : speculation_->drafters) {
    const double rate = drafter->promise(request);
    if (rate <= best_rate) continue;
    best = drafter.get();
    best_rate = rate;
  }
  return best != nullptr ? best->propose(request) : std::vector<Token>();
}

}  // namespace gannet
