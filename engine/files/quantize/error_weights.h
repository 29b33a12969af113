// How much the squared error of each of a tensor's values counts.
#pragma once

#include <span>
#include <vector>

#include "engine/files/quantize/quantize.h"

namespace gannet::quantizing {

// Throws if the importance matrix has an entry for the tensor, and that is of another size.
void check_importance(const SourceTensor& tensor, const Importance& importance);

// The importance matrix has a weight for each column. Without one they are guessed. A column counts
// for more if the norm before it scales it up, or if it holds an outlier: a model's few enormous
// activations pass through those. In either case a large value counts for more too.
class ErrorWeights {
 public:
  // `all` has the model's tensors, and `importance` may be null. Guessing reads the whole tensor.
  ErrorWeights(const SourceTensor& tensor, std::span<const SourceTensor> all,
               const Importance* importance, int threads);

  // Writes a positive weight for each of the row's values.
  void of_row(int64_t row, std::span<const float> values, float* weights) const;

 private:
  int64_t matrix_rows_;
  bool is_measured_;
  std::vector<float> columns_;  // A run for each matrix of a stack.
};

}  // namespace gannet::quantizing
