#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device.h"

namespace gannet {

enum class SamplerFilter { Penalties, Dry, TopNSigma, TopK, Typical, TopP, MinP, Xtc, Temperature };

struct LogitBias {
  Token token = 0;
  float bias = 0;
};

// The defaults, and the order of the filters, are llama.cpp's. Temperature is last, so the cut-offs
// see unscaled probabilities.
struct SamplerSettings {
  std::vector<SamplerFilter> filters = {
      SamplerFilter::Penalties, SamplerFilter::Dry,     SamplerFilter::TopNSigma,
      SamplerFilter::TopK,      SamplerFilter::Typical, SamplerFilter::TopP,
      SamplerFilter::MinP,      SamplerFilter::Xtc,     SamplerFilter::Temperature};
  std::optional<uint64_t> seed;  // None for a random one.
  std::vector<LogitBias> biases;

  float temperature = 0.8f;  // 0 takes the likeliest token.
  float dynamic_range = 0;   // The temperature moves this far either way, up with the entropy.
  float dynamic_exponent = 1;

  int top_k = 40;  // 0 for all.
  float top_p = 0.95f;
  float min_p = 0.05f;
  float typical_p = 1;
  float top_n_sigma = -1;  // Off unless positive.
  float xtc_probability = 0;
  float xtc_threshold = 0.1f;

  int penalty_window = 64;  // In tokens, the prompt's included; -1 for all.
  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;

  float dry_multiplier = 0;
  float dry_base = 1.75f;
  int dry_allowed_length = 2;
  int dry_window = -1;
  // A repeat does not count across a token that holds one of these.
  std::vector<std::string> dry_breakers = {"\n", ":", "\"", "*"};
};

}  // namespace gannet
