#include "engine/generation/drafting/model_drafter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <optional>

#include "engine/generation/sampling/sampler.h"
#include "kernels/base/stopwatch.h"

namespace gannet {
namespace {

// Drafts of which the small model is about as sure are accepted about as often. These are the least
// probability of each class after the first.
constexpr std::array class_starts = {0.2, 0.4, 0.6, 0.8, 0.9, 0.97};
// While drafts do not pay, a few are still made to see whether they have begun to.
constexpr double trial_share = 0.01;  // Of the time.
constexpr int trial_drafts = 2;
constexpr int prompt_speedup = 8;  // About how much faster a model reads than it writes.

class ModelDrafter : public Drafter {
 public:
  ModelDrafter(std::unique_ptr<Model> model, const SessionOptions& options, const ModelInfo& target)
      : model_(std::move(model)),
        session_(*model_, options),
        vocabulary_size_(std::min(model_->info().vocabulary_size, target.vocabulary_size)),
        size_ratio_(double(model_->info().bytes_per_token) / double(target.bytes_per_token)),
        likeliest_(vocabulary_size_) {}

  void start(const SamplerSettings& sampling) override {
    SamplerSettings own = sampling;
    std::erase_if(own.biases, [&](const LogitBias& b) { return b.token >= vocabulary_size_; });
    sampler_.emplace(std::move(own), vocabulary_size_);
    unscored_.clear();
  }

  void observe(std::span<const Token> text) override {
    if (unscored_.empty()) return;
    const bool was_right = unscored_.front().token == text.back();
    unscored_.front().acceptance->record(was_right);
    overall_.record(was_right);
    was_right ? unscored_.pop_front() : unscored_.clear();
  }

  double promise(const DraftRequest& request) override {
    const StepCosts& costs = request.costs;
    if (draft_seconds_ == 0) draft_seconds_ = size_ratio_ * costs.seconds(1);
    // It reads a long prompt only once the replies have taken as long as that will.
    const auto unread = double(request.text.size() - held_length(request.text));
    const double reading_seconds = unread * draft_seconds_ / prompt_speedup;
    if (reading_seconds > costs.total_seconds()) return 0;

    std::array<double, small_step_rows> chances{};
    chances.fill(overall_.chance());
    choice_ = costs.choose(std::span(chances).first(request.most), draft_seconds_);
    const double trial_seconds = reading_seconds + trial_drafts * draft_seconds_;
    const bool may_try = trial_seconds_ + trial_seconds < trial_share * costs.total_seconds();
    return choice_.drafts > 0 || may_try ? choice_.rate : 0;
  }

  std::vector<Token> propose(const DraftRequest& request) override {
    const Stopwatch stopwatch;
    const bool is_trial = choice_.drafts == 0;
    unscored_.clear();
    std::vector<double> chances;
    for (bool ready = catch_up(request); ready;) {
      chances.push_back(draft(request.place + int(chances.size())).acceptance->chance());
      const bool wanted =
          is_trial ? chances.size() < trial_drafts : pays_to_go_on(chances, request);
      ready = wanted && int(chances.size()) < request.most && step({&unscored_.back().token, 1});
    }
    if (is_trial) trial_seconds_ += stopwatch.seconds();

    std::vector<Token> drafts(request.costs.choose(chances).drafts);
    for (size_t i = 0; i < drafts.size(); ++i) drafts[i] = unscored_[i].token;
    return drafts;
  }

 private:
  struct Draft {
    Token token;
    Acceptance* acceptance;
  };

  size_t held_length(std::span<const Token> text) const {
    const auto shared = std::ranges::mismatch(text, session_.tokens()).in1 - text.begin();
    return std::min<size_t>(shared, text.size() - 1);  // The last is needed for its logits.
  }

  bool catch_up(const DraftRequest& request) {
    session_.rewind(int(held_length(request.text)));
    const auto unread = request.text.subspan(session_.tokens().size());
    if (std::ranges::max(unread) >= vocabulary_size_ || !step(unread, request.cancel)) return false;
    session_.snapshot();  // Recurrent state comes back here after a wrong draft.
    return true;
  }

  bool step(std::span<const Token> tokens, const std::atomic<bool>* cancel = nullptr) {
    const Stopwatch stopwatch;
    const bool whole = session_.evaluate(tokens, 1, cancel);
    if (tokens.size() == 1) {
      draft_seconds_ += 0.1 * (std::min(stopwatch.seconds(), 2 * draft_seconds_) - draft_seconds_);
    }
    return whole;
  }

  const Draft& draft(int place) {
    const std::span<float> logits = session_.logits().first(vocabulary_size_);
    const Token token = sampler_->sample(logits, session_.tokens(), place);
    likeliest_.gather(logits, 8);  // The rest hardly add to the sum.
    double odds = 0;
    for (const Candidate& other : likeliest_.items()) odds += std::exp(other.logit - logits[token]);
    const auto sureness = std::ranges::upper_bound(class_starts, 1 / odds) - class_starts.begin();
    return unscored_.emplace_back(Draft{token, &acceptances_[sureness]});
  }

  // Whether some number of further drafts would bring more tokens than their time is worth.
  bool pays_to_go_on(std::span<const double> chances, const DraftRequest& request) const {
    const int made = int(chances.size());
    double reach = 1, gained = 0;
    for (const double chance : chances) reach *= chance;
    for (int more = 1; made + more <= request.most; ++more) {
      reach *= overall_.chance();
      gained += reach;
      const double seconds = more * draft_seconds_ + request.costs.seconds(made + more + 1) -
                             request.costs.seconds(made + 1);
      if (gained > choice_.rate * seconds) return true;
    }
    return false;
  }

  std::unique_ptr<Model> model_;
  Session session_;
  const int vocabulary_size_;  // That both models have.
  const double size_ratio_;
  std::optional<Sampler> sampler_;
  Candidates likeliest_;

  std::array<Acceptance, class_starts.size() + 1> acceptances_ = {0.3, 0.4,  0.55, 0.7,
                                                                  0.8, 0.88, 0.95};
  Acceptance overall_ = 0.6;
  std::deque<Draft> unscored_;  // The latest drafts, as long as those before them were right.
  StepCosts::Choice choice_;
  double draft_seconds_ = 0;
  double trial_seconds_ = 0;
};

}  // namespace

void check_same_vocabulary(const Tokenizer& draft, const Tokenizer& target) {
  constexpr int most_extra_tokens =
      512;  // Models of one family pad their vocabularies differently.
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

std::unique_ptr<Drafter> make_model_drafter(std::unique_ptr<Model> model,
                                            const SessionOptions& options,
                                            const ModelInfo& target) {
  return std::make_unique<ModelDrafter>(std::move(model), options, target);
}

}  // namespace gannet
