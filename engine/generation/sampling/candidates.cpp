#include "engine/generation/sampling/candidates.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/generation/sampling/block_maxima.h"

namespace gannet {
namespace {

// A total order, so that the text does not depend on how the library sorts.
constexpr auto likelier = [](const Candidate& a, const Candidate& b) {
  return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
};

constexpr size_t block_size = Noise::block_tokens;

}  // namespace

// If `count` blocks each reach some value, then no logit below it is needed. So after one pass for
// the blocks' maxima, only about `count` blocks are read again.
void Candidates::gather(std::span<const float> logits, size_t count) {
  find_block_maxima(logits, maxima_);
  float least = -FLT_MAX;
  if (count < maxima_.size()) {
    ranked_maxima_ = maxima_;
    const auto cut = ranked_maxima_.begin() + int(count) - 1;
    std::ranges::nth_element(ranked_maxima_, cut, std::greater());
    least = std::max(least, *cut);
  }

  items_.clear();
  for (size_t block = 0; block * block_size < logits.size(); ++block) {
    if (maxima_[block] < least) continue;
    const size_t end = std::min((block + 1) * block_size, logits.size());
    for (size_t i = block * block_size; i < end; ++i) {
      if (logits[i] >= least) items_.push_back({Token(i), logits[i], 0});
    }
  }
  keep_gathered(count);
}

bool Candidates::gather(ShortRow& row, size_t count) {
  const std::span<const ShortRow::Pick> top = row.top();
  if (top.size() < count || count > most_from_shortlist) return false;
  items_.clear();
  for (const auto& [logit, token] : top) items_.push_back({Token(token), logit, 0});
  keep_gathered(count);
  return true;
}

// Sums round by their order, so both ways of gathering must leave the same one.
void Candidates::keep_gathered(size_t count) {
  keep_top_k(count);
  if (count <= most_from_shortlist) std::ranges::sort(items_, likelier);
}

void Candidates::keep_top_k(size_t count) {
  if (count >= items_.size()) return;
  std::nth_element(items_.begin(), items_.begin() + int(count) - 1, items_.end(), likelier);
  items_.resize(count);
}

// Sorts only as far as it reads.
void Candidates::keep_top_p(float mass) {
  normalize();
  double sum = 0;
  size_t sorted = 0;
  for (size_t i = 0; i < items_.size(); ++i) {
    if (i == sorted) {
      sorted = std::min(items_.size(), std::max<size_t>(256, sorted * 8));
      const auto from = items_.begin() + int(i), to = items_.begin() + int(sorted);
      std::nth_element(from, to, items_.end(), likelier);
      std::sort(from, to, likelier);
    }
    sum += items_[i].probability;
    if (sum >= mass) return items_.resize(i + 1);
  }
}

void Candidates::keep_min_p(float ratio) { keep_from(largest_logit() + std::log(ratio)); }

void Candidates::keep_typical(float mass) {
  const float expected = entropy();
  std::ranges::sort(items_, {}, [&](const Candidate& candidate) {
    return std::pair(std::abs(-std::log(candidate.probability) - expected), candidate.token);
  });
  double sum = 0;
  for (size_t i = 0; i < items_.size(); ++i) {
    sum += items_[i].probability;
    if (sum > mass) return items_.resize(i + 1);
  }
}

void Candidates::keep_within_sigmas(float n) {
  double sum = 0, squares = 0;
  for (const Candidate& candidate : items_) {
    sum += candidate.logit;
    squares += double(candidate.logit) * candidate.logit;
  }
  const double mean = sum / double(items_.size());
  const double variance = std::max(0.0, squares / double(items_.size()) - mean * mean);
  keep_from(largest_logit() - n * float(std::sqrt(variance)));
}

void Candidates::exclude_top_choices(float threshold) {
  normalize();
  const auto rest = std::partition(items_.begin(), items_.end(), [&](const Candidate& candidate) {
    return candidate.probability >= threshold;
  });
  if (rest == items_.begin()) return;
  std::iter_swap(std::max_element(items_.begin(), rest, likelier), rest - 1);
  items_.erase(items_.begin(), rest - 1);
}

// Taking the largest off first keeps a tiny temperature from overflowing.
void Candidates::divide_logits(float temperature) {
  if (temperature <= 0) return keep_top_k(1);
  const float largest = largest_logit();
  for (Candidate& candidate : items_) candidate.logit = (candidate.logit - largest) / temperature;
}

float Candidates::relative_entropy() {
  return items_.size() < 2 ? 0 : entropy() / std::log(float(items_.size()));
}

Token Candidates::draw(const Noise& noise) const {
  const float largest = largest_logit();
  std::pair<double, Token> first{DBL_MAX, 0};
  for (const Candidate& candidate : items_) {
    const double weight = std::exp(candidate.logit - largest);
    if (noise.least_delay_of(candidate.token) > first.first * weight) continue;
    first = std::min(first, {noise.time_of(candidate.token) / weight, candidate.token});
  }
  return first.second;
}

float Candidates::largest_logit() const { return std::ranges::min(items_, likelier).logit; }

void Candidates::keep_from(float least_logit) {
  std::erase_if(items_, [&](const Candidate& candidate) { return candidate.logit < least_logit; });
}

void Candidates::normalize() {
  const float largest = largest_logit();
  double sum = 0;
  for (Candidate& candidate : items_) {
    candidate.probability = std::exp(candidate.logit - largest);
    sum += candidate.probability;
  }
  for (Candidate& candidate : items_) candidate.probability /= float(sum);
}

float Candidates::entropy() {
  normalize();
  double sum = 0;
  for (const Candidate& candidate : items_) {
    if (candidate.probability > 0) sum -= candidate.probability * std::log(candidate.probability);
  }
  return float(sum);
}

}  // namespace gannet
