// Judges a model on a text, by llama-perplexity's method: the text is cut into chunks, each is read
// from an empty state, and only the predictions of its second half count.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/execution/session.h"

namespace gannet {

// A chunk's first prediction is of this token.
constexpr size_t first_predicted(size_t chunk_size) { return chunk_size / 2 + 1; }

void to_log_probabilities(std::span<float> logits);

// Goes through a chunk's predictions. It evaluates many at a time.
class Predictions {
 public:
  Predictions(Session& session, std::span<const Token> chunk);

  std::span<const float> next();  // Log-probabilities, which last until the next call.

 private:
  Session& session_;
  std::span<const Token> chunk_;
  std::span<float> ready_;
  size_t width_ = 0;
};

class Mean {
 public:
  void add(double sample);
  double value() const { return sum_ / double(count_); }
  double standard_error() const;

 private:
  int64_t count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

class Perplexity {
 public:
  void add(std::span<const float> log_probabilities, Token actual);
  double value() const;
  double standard_error() const { return value() * surprise_.standard_error(); }

 private:
  Mean surprise_;  // -ln p.
};

// How far a model's predictions are from those of a reference.
struct Divergence {
  // The reference's log-probabilities up to `floor` are not known, and count for nothing.
  void add(std::span<const float> reference, std::span<const float> own, Token actual, float floor);
  double quantile(double share) const;  // Of the tokens' KL divergences.

  Perplexity of_reference;
  Mean kl;  // In nats.
  Mean same_top;
  std::vector<float> each_kl;
};

}  // namespace gannet
