#include "engine/generation/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/generation/sampling/candidates.h"

namespace gannet {

TokenScore score_token(std::span<const float> logits, Token token, int likeliest) {
  Candidates top(0);
  top.gather(logits, std::clamp<size_t>(likeliest, 1, logits.size()));
  const std::span<Candidate> items = top.items();
  std::ranges::stable_sort(items, std::greater(), &Candidate::logit);
  const float peak = items.front().logit;
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - peak);
  const auto entry = [&, offset = peak + std::log(sum)](Token of) {
    return TokenScore::Entry{of, float(logits[of] - offset)};
  };
  TokenScore score{entry(token)};
  for (const Candidate& item : items.first(std::min<size_t>(likeliest, items.size()))) {
    score.likeliest.push_back(entry(item.token));
  }
  return score;
}

void Pooler::add(int position, std::span<const float> state) {
  if (position == 0 || pooling_ == Pooling::Last) {
    sum_.assign(state.begin(), state.end());
  } else if (pooling_ == Pooling::Mean) {
    std::ranges::transform(sum_, state, sum_.begin(), std::plus());
  }
}

std::vector<float> Pooler::embedding() const {
  const double length = std::sqrt(std::inner_product(sum_.begin(), sum_.end(), sum_.begin(), 0.0));
  std::vector<float> unit;
  unit.reserve(sum_.size());
  for (const double value : sum_) unit.push_back(length > 0 ? float(value / length) : 0);
  return unit;
}

}  // namespace gannet
