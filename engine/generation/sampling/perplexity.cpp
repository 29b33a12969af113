#include "engine/generation/sampling/perplexity.h"

#include <algorithm>
#include <cmath>

#include "kernels/base/error.h"

namespace gannet {

void Perplexity::score_chunk(Session& session, std::span<const Token> chunk) {
  constexpr size_t most_rows = 256;  // Of logits at once: 1 MB each for the largest vocabularies.
  size_t done = chunk.size() / 2;
  session.rewind(0);
  session.evaluate(chunk.first(done), 0);
  while (done + 1 < chunk.size()) {
    const size_t rows = std::min(most_rows, chunk.size() - 1 - done);
    session.evaluate(chunk.subspan(done, rows), int(rows));
    const std::span<const float> logits = session.logits();
    const size_t width = logits.size() / rows;
    for (size_t row = 0; row < rows; ++row)
      score(logits.subspan(row * width, width), chunk[++done]);
  }
}

void Perplexity::score(std::span<const float> logits, Token actual) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  const double surprise = std::log(total) - (logits[actual] - largest);
  if (!std::isfinite(surprise)) fail("the model gave a logit that is not finite");
  ++count_;
  sum_ += surprise;
  squares_ += surprise * surprise;
}

double Perplexity::value() const { return std::exp(sum_ / double(count_)); }

double Perplexity::standard_error() const {
  if (count_ < 2) return 0;
  const double mean = sum_ / double(count_);
  const double variance = std::max(0.0, squares_ / double(count_) - mean * mean);
  return value() * std::sqrt(variance / double(count_ - 1));
}

}  // namespace gannet
