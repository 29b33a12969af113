#include "engine/judging/perplexity.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/base/error.h"

namespace gannet {

void to_log_probabilities(std::span<float> logits) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  if (!std::isfinite(total)) fail("the model gave a logit that is not finite");
  const double shift = largest + std::log(total);
  for (float& logit : logits) logit = float(logit - shift);
}

Predictions::Predictions(Session& session, std::span<const Token> chunk)
    : session_(session), chunk_(chunk) {
  session.rewind(0);
  session.evaluate(chunk.first(first_predicted(chunk.size()) - 1), 0);
}

std::span<const float> Predictions::next() {
  constexpr size_t most_rows = 256;  // Of logits at once: 1 MB each for the largest vocabularies.
  if (ready_.empty()) {
    const size_t done = session_.tokens().size();
    const size_t rows = std::min(most_rows, chunk_.size() - 1 - done);
    session_.evaluate(chunk_.subspan(done, rows), int(rows));
    ready_ = session_.logits();
    width_ = ready_.size() / rows;
  }
  const std::span<float> row = std::exchange(ready_, ready_.subspan(width_)).first(width_);
  to_log_probabilities(row);
  return row;
}

void Mean::add(double sample) {
  ++count_;
  sum_ += sample;
  squares_ += sample * sample;
}

double Mean::standard_error() const {
  if (count_ < 2) return 0;
  const double variance = std::max(0.0, squares_ / double(count_) - value() * value());
  return std::sqrt(variance / double(count_ - 1));
}

void Perplexity::add(std::span<const float> log_probabilities, Token actual) {
  surprise_.add(-log_probabilities[actual]);
}

double Perplexity::value() const { return std::exp(surprise_.value()); }

void Divergence::add(std::span<const float> reference, std::span<const float> own, Token actual,
                     float floor) {
  double sum = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    if (reference[i] > floor) sum += std::exp(reference[i]) * (reference[i] - own[i]);
  }
  kl.add(sum);
  each_kl.push_back(float(sum));
  const auto top = [](std::span<const float> row) {
    return std::ranges::max_element(row) - row.begin();
  };
  same_top.add(double(top(reference) == top(own)));
  of_reference.add(reference, actual);
}

double Divergence::quantile(double share) const {
  std::vector<float> sorted = each_kl;
  std::ranges::sort(sorted);
  const double place = share * double(sorted.size() - 1);
  const auto below = size_t(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - double(below));
}

}  // namespace gannet
