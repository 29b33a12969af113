#include "engine/files/quantize/error_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/base/error.h"

namespace gannet::quantizing {
namespace {

// The name of the norm whose output a matrix reads; empty if it has none.
std::string norm_before(const std::string& matrix) {
  if (matrix == "output.weight") return "output_norm.weight";
  const size_t at = matrix.find('.', std::string_view("blk.").size()) + 1;
  const std::string layer = matrix.substr(0, at),
                    kind = matrix.substr(at, matrix.find('.', at) - at);
  for (const char* reader : {"attn_q", "attn_k", "attn_v", "attn_qkv"}) {
    if (kind == reader) return layer + "attn_norm.weight";
  }
  return kind.starts_with("ffn_gate") || kind.starts_with("ffn_up") ? layer + "ffn_norm.weight"
                                                                    : "";
}

std::vector<float> guessed_columns(const SourceTensor& tensor, std::span<const SourceTensor> all) {
  std::vector<float> guesses(tensor.shape[0], 1);
  const auto norm = std::ranges::find(all, norm_before(tensor.name), &SourceTensor::name);
  if (norm == all.end() || norm->shape != std::vector{tensor.shape[0]} ||
      !is_runnable(norm->format))
    return guesses;
  norm->read(0, guesses);
  for (float& guess : guesses) guess = std::isfinite(guess) ? std::abs(guess) : 0;
  return guesses;
}

std::vector<float> measured_columns(const SourceTensor& tensor, const Importance& importance) {
  const std::vector<float>& found = importance.mean_squares.at(tensor.name);
  const int64_t expected = std::accumulate(tensor.shape.begin() + 2, tensor.shape.end(),
                                           tensor.shape[0], std::multiplies());
  if (std::ssize(found) != expected) {
    fail("{}: it has {} values for {}, not {}, so it is for another model", importance.source,
         found.size(), tensor.name, expected);
  }
  return found;
}

}  // namespace

ErrorWeights::ErrorWeights(const SourceTensor& tensor, std::span<const SourceTensor> all,
                           const Importance* importance)
    : matrix_rows_(tensor.shape.size() > 1 ? tensor.shape[1] : 1),
      is_measured_(importance != nullptr && tensor.shape.size() > 1 &&
                   importance->mean_squares.contains(tensor.name)),
      columns_(is_measured_ ? measured_columns(tensor, *importance)
                            : guessed_columns(tensor, all)) {
  // A column that the text left idle may serve other text, so it keeps a share of the mean.
  constexpr float least_share = 1e-3f;
  const int64_t columns = tensor.shape[0];
  for (auto run = columns_.begin(); run != columns_.end(); run += columns) {
    const double mean = std::accumulate(run, run + columns, 0.0) / double(columns);
    std::transform(run, run + columns, run,
                   [&](float x) { return mean > 0 ? float(x / mean) + least_share : 1; });
  }
}

void ErrorWeights::of_row(int64_t row, std::span<const float> values, float* weights) const {
  if (is_measured_) {
    std::copy_n(&columns_[row / matrix_rows_ * values.size()], values.size(), weights);
    return;
  }
  const float squares = std::transform_reduce(values.begin(), values.end(), values.begin(), 1e-30f);
  const float growth = 0.5f / std::sqrt(squares / float(values.size()));
  for (size_t i = 0; i < values.size(); ++i)
    weights[i] = columns_[i] * (1 + growth * std::abs(values[i]));
}

}  // namespace gannet::quantizing
