// The rows and the arithmetic that the definitions share.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "kernels/base/parallel.h"
#include "kernels/reference/definitions.h"

namespace gannet::reference {

using Row = std::span<float>;
using ConstRow = std::span<const float>;

// A dense copy of a view. A fused command is its parts, applied to these one after another.
struct Rows {
  Rows(int row_count, int row_width)
      : count(row_count), width(row_width), values(size_t(count) * width) {}

  Row operator[](int row) { return Row(values).subspan(size_t(row) * width, width); }
  ConstRow operator[](int row) const {
    return ConstRow(values).subspan(size_t(row) * width, width);
  }

  int count;
  int width;
  std::vector<float> values;
};

inline Row row_of(const View& view, int row) {
  return HostBuffer::floats(view.buffer)
      .subspan(view.offset + size_t(row) * view.stride, view.width);
}

inline ConstRow values_of(Vector vector) { return HostBuffer::floats(vector.buffer); }

inline Row head_of(Row row, int head, int size) { return row.subspan(size_t(head) * size, size); }

// `operations` is a rough count for all the tasks together: a small job is not worth a thread.
inline void in_parallel(int tasks, double operations, const std::function<void(int)>& task) {
  constexpr double operations_a_thread = 2e6;
  run_in_parallel(tasks, int(std::min<double>(tasks, operations / operations_a_thread)), task);
}

inline double dot(ConstRow a, ConstRow b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += double(a[i]) * b[i];
  return sum;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

inline double activate(Activation activation, double x) {
  if (activation == Activation::Identity) return x;
  if (activation == Activation::Gelu) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return activation == Activation::Silu ? x * sigmoid(x) : sigmoid(x);
}

inline void softmax(std::vector<double>& scores) {
  const double peak = *std::ranges::max_element(scores);
  for (double& score : scores) score = std::exp(score - peak);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
}

}  // namespace gannet::reference
