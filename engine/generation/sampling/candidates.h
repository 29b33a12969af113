#pragma once

#include <span>
#include <vector>

#include "engine/generation/sampling/noise.h"
#include "engine/generation/sampling/short_row.h"

namespace gannet {

struct Candidate {
  Token token;
  float logit;
  float probability;  // As of the last normalize().
};

// The tokens that may still be drawn. No cut-off leaves it empty, and none allocates.
class Candidates {
 public:
  static constexpr int most_from_shortlist = 256;  // It seldom proves more.

  explicit Candidates(size_t vocabulary_size) { items_.reserve(vocabulary_size); }

  // Starts from the `count` largest logits. Minus infinity rules a token out. Throws if a logit is
  // NaN or plus infinity, or if all are ruled out.
  void gather(std::span<const float> logits, size_t count);
  // The very same from a shortlist, if that proves them. Returns whether it does.
  bool gather(ShortRow& row, size_t count);
  std::span<Candidate> items() { return items_; }

  void keep_top_k(size_t count);
  void keep_top_p(float mass);       // The fewest likeliest tokens that reach it.
  void keep_min_p(float ratio);      // Of a token's probability to the likeliest's.
  void keep_typical(float mass);     // Of the tokens whose surprise is nearest to the entropy.
  void keep_within_sigmas(float n);  // Of the largest logit, in standard deviations of them all.
  void exclude_top_choices(float threshold);  // Those that reach it, but for the least likely.
  void divide_logits(float temperature);

  float relative_entropy();  // 1 if all are as likely, and 0 if one is certain.
  Token draw(const Noise& noise) const;

 private:
  void keep_gathered(size_t count);
  float largest_logit() const;
  void keep_from(float least_logit);
  void normalize();
  float entropy();

  std::vector<Candidate> items_;
  std::vector<float> maxima_, ranked_maxima_;  // Scratch space for gather().
};

}  // namespace gannet
