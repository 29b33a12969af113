// What a request may ask for beside text.
#pragma once

#include <span>
#include <vector>

#include "kernels/device.h"

namespace gannet {

// Natural logarithms of the model's own probabilities, before any bias, penalty or filter.
struct TokenScore {
  struct Entry {
    Token token = 0;
    float log_probability = 0;
  };

  Entry chosen;
  std::vector<Entry> likeliest;  // In order.
};

TokenScore score_token(std::span<const float> logits, Token token, int likeliest);

enum class Pooling { Mean, First, Last };

// Makes one vector of a text's hidden states.
class Pooler {
 public:
  explicit Pooler(Pooling pooling) : pooling_(pooling) {}

  void add(int position, std::span<const float> state);  // Position 0 starts again.
  std::vector<float> embedding() const;                  // Of length 1, unless it is all zeros.

 private:
  Pooling pooling_;
  std::vector<double> sum_;
};

}  // namespace gannet
