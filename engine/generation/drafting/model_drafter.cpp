#include "engine/generation/drafting/model_drafter.h"

#include <algorithm>
#include <cmath>

#include "kernels/base/stopwatch.h"

namespace gannet {
namespace {

// Drafts of which the source is about as sure are accepted about as often. These are the least
// probability of each class after the first.
constexpr std::array class_starts = {0.2, 0.4, 0.6, 0.8, 0.9, 0.97};
// While drafts do not pay, a few are still made to see whether they have begun to.
constexpr double trial_share = 0.01;  // Of the time.
constexpr int trial_drafts = 2;
constexpr int prompt_speedup = 8;  // About how much faster a model reads than it writes.
constexpr int widest_top_k = 64;  // A draft is seldom right beyond it, and a shortlist has so many.

}  // namespace

ModelDrafter::ModelDrafter(std::unique_ptr<DraftSource> source, const ModelInfo& target)
    : source_(std::move(source)),
      vocabulary_size_(std::min(source_->info().vocabulary_size, target.vocabulary_size)),
      size_ratio_(double(source_->info().bytes_per_token) / double(target.bytes_per_token)),
      short_row_(vocabulary_size_),
      likeliest_(vocabulary_size_) {}

void ModelDrafter::start(const SamplerSettings& sampling) {
  SamplerSettings own = sampling;
  std::erase_if(own.biases, [&](const LogitBias& b) { return b.token >= vocabulary_size_; });
  if (own.top_k <= 0 || own.top_k > widest_top_k) own.top_k = widest_top_k;
  sampler_.emplace(std::move(own), vocabulary_size_);
  unscored_.clear();
}

void ModelDrafter::observe(std::span<const Token> text) {
  if (unscored_.empty()) return;
  const bool was_right = unscored_.front().token == text.back();
  unscored_.front().acceptance->record(was_right);
  overall_.record(was_right);
  was_right ? unscored_.pop_front() : unscored_.clear();
}

double ModelDrafter::promise(const DraftRequest& request) {
  const StepCosts& costs = request.costs;
  if (draft_seconds_ == 0) draft_seconds_ = size_ratio_ * costs.seconds(1);
  // It reads a long prompt only once the replies have taken as long as that will.
  const double reading_seconds = source_->unread(request.text) * draft_seconds_ / prompt_speedup;
  if (reading_seconds > costs.total_seconds() || source_->is_damaged()) return 0;

  std::array<double, small_step_rows> chances{};
  chances.fill(overall_.chance());
  choice_ = costs.choose(std::span(chances).first(request.most), draft_seconds_);
  const double trial_seconds = reading_seconds + trial_drafts * draft_seconds_;
  const bool may_try = trial_seconds_ + trial_seconds < trial_share * costs.total_seconds();
  return choice_.drafts > 0 || may_try ? choice_.rate : 0;
}

std::vector<Token> ModelDrafter::propose(const DraftRequest& request) {
  const Stopwatch proposing;
  const bool is_trial = choice_.drafts == 0;
  const bool is_behind = source_->unread(request.text) > 1;
  unscored_.clear();
  std::vector<double> chances;
  for (bool wanted = true; wanted && int(chances.size()) < request.most;) {
    const Stopwatch drafting;
    const bool is_first = chances.empty();
    if (!(is_first ? source_->read(request.text, request.cancel)
                   : source_->extend(unscored_.back().token))) {
      break;
    }
    chances.push_back(draft(request.place + int(chances.size())).acceptance->chance());
    if (!(is_first && is_behind)) {
      draft_seconds_ += 0.1 * (std::min(drafting.seconds(), 2 * draft_seconds_) - draft_seconds_);
    }
    wanted = is_trial ? chances.size() < trial_drafts : pays_to_go_on(chances, request);
  }
  if (is_trial) trial_seconds_ += proposing.seconds();

  std::vector<Token> drafts(request.costs.choose(chances).drafts);
  for (size_t i = 0; i < drafts.size(); ++i) drafts[i] = unscored_[i].token;
  return drafts;
}

std::optional<Token> ModelDrafter::next_draft() const {
  return unscored_.empty() ? std::nullopt : std::optional(unscored_.front().token);
}

const ModelDrafter::Draft& ModelDrafter::draft(int place) {
  LogitRow row = source_->logits();
  row.width = vocabulary_size_;
  const Token token = sampler_->sample(row, source_->tokens(), place);
  const auto kind = std::ranges::upper_bound(class_starts, sureness_of(token, row));
  return unscored_.emplace_back(Draft{token, &acceptances_.at(kind - class_starts.begin())});
}

// The token's probability, before any filter.
double ModelDrafter::sureness_of(Token token, const LogitRow& row) {
  constexpr int rivals = 8;  // The rest hardly add to the sum.
  const std::span<const float> shortlist = row.shortlist();
  if (!shortlist.empty()) short_row_.start(shortlist);
  const bool is_listed = !shortlist.empty() && likeliest_.gather(short_row_, rivals);
  if (!is_listed) likeliest_.gather(row.whole(), rivals);
  const float logit = is_listed ? short_row_.logit_of(token) : row.whole()[token];
  double odds = 0;
  for (const Candidate& other : likeliest_.items()) odds += std::exp(other.logit - logit);
  return 1 / odds;
}

// Whether some number of further drafts would bring more tokens than their time is worth.
bool ModelDrafter::pays_to_go_on(std::span<const double> chances,
                                 const DraftRequest& request) const {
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

}  // namespace gannet
