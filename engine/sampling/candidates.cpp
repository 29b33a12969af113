#include "engine/sampling/candidates.h"

#include <algorithm>
#include <cmath>

#include "kernels/error.h"

namespace gannet {
namespace {

// A total order, so that the text does not depend on how the library sorts.
constexpr auto likelier = [](const Candidate& a, const Candidate& b) {
  return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
};

constexpr size_t block_size = 32;

// Compiles to vector compares, with no branch. NaN counts as above.
bool any_above(const float* block, float threshold) {
  unsigned found = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < block_size; ++i) found |= block[i] <= threshold ? 0 : ~0u;
  return found != 0;
}

}  // namespace

// The threshold is the least of the best `count` so far, raised whenever twice that many are held.
// It soon passes nearly every block over.
void Candidates::gather(std::span<const float> logits, size_t count) {
  items_.clear();
  float threshold = -INFINITY;
  for (size_t start = 0; start < logits.size(); start += block_size) {
    const size_t end = std::min(start + block_size, logits.size());
    if (end - start == block_size && !any_above(&logits[start], threshold)) continue;
    for (size_t i = start; i < end; ++i) {
      if (logits[i] <= threshold) continue;
      if (!std::isfinite(logits[i])) fail("the model gave a logit that is not finite");
      items_.push_back({Token(i), logits[i], 0});
    }
    if (items_.size() >= 2 * count) {
      keep_top_k(count);
      threshold = items_.back().logit;
    }
  }
  if (items_.empty()) fail("every token is ruled out");
  keep_top_k(count);
}

// If it drops any, the least likely that it keeps is last.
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
      std::partial_sort(items_.begin() + int(i), items_.begin() + int(sorted), items_.end(),
                        likelier);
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

Token Candidates::draw(double uniform) {
  constexpr auto by_token = [](const Candidate& a, const Candidate& b) {
    return a.token < b.token;
  };
  if (!std::ranges::is_sorted(items_, by_token)) std::ranges::sort(items_, by_token);
  normalize();
  for (const Candidate& candidate : items_) {
    uniform -= candidate.probability;
    if (uniform < 0) return candidate.token;
  }
  return std::ranges::min(items_, likelier).token;  // Rounding left the sum short of 1.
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
