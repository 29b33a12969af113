// How much the squared error of each of a tensor's values counts.
#pragma once

#include <span>
#include <vector>

#include "engine/files/quantize/quantize.h"

namespace gannet::quantizing {

// The importance matrix has a weight for each column. Without one they are guessed: a column counts
// for more if the norm before it scales it up, and so does a large value. On SmolLM2 those guesses
// lower the KL divergence by up to a tenth.
class ErrorWeights {
 public:
  // `all` has the model's tensors, and `importance` may be null.
  ErrorWeights(const SourceTensor& tensor, std::span<const SourceTensor> all,
               const Importance* importance);

  // Writes a positive weight for each of the row's values.
  void of_row(int64_t row, std::span<const float> values, float* weights) const;

 private:
  int64_t matrix_rows_;
  bool is_measured_;
  std::vector<float> columns_;  // If measured, a run for each matrix of a stack.
};

}  // namespace gannet::quantizing
