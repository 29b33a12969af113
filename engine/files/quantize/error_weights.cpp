#include "engine/files/quantize/error_weights.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/base/parallel.h"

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

std::vector<float> norm_scales(const SourceTensor& tensor, std::span<const SourceTensor> all) {
  std::vector<float> scales(tensor.shape[0], 1);
  const auto norm = std::ranges::find(all, norm_before(tensor.name), &SourceTensor::name);
  if (norm == all.end() || norm->shape != std::vector{tensor.shape[0]} ||
      !is_runnable(norm->format))
    return scales;
  norm->read(0, scales);
  for (float& scale : scales) scale = std::isfinite(scale) ? std::abs(scale) : 0;
  return scales;
}

// The greatest magnitude in each column of one matrix. It lets go of the rows as it reads on.
std::vector<float> column_peaks(const SourceTensor& tensor, int64_t matrix, int threads) {
  const int64_t columns = tensor.shape[0], rows = tensor.shape[1];
  const int64_t task_rows = divide_up(int64_t{1} << 19, columns), held_tasks = 64;
  std::vector<float> peaks(columns);
  std::mutex mutex;
  run_in_parallel(int(divide_up(rows, task_rows)), threads, [&](int task) {
    std::vector<float> values(columns), own(columns);
    for (int64_t row = task * task_rows; row < std::min((task + 1) * task_rows, rows); ++row) {
      tensor.read(matrix * rows + row, values);
      for (int64_t i = 0; i < columns; ++i) own[i] = std::max(own[i], std::abs(values[i]));
    }
    const std::lock_guard lock(mutex);
    for (int64_t i = 0; i < columns; ++i) peaks[i] = std::max(peaks[i], own[i]);
    if ((task + 1) % held_tasks == 0) tensor.release();
  });
  tensor.release();
  return peaks;
}

// The formulas here and in of_row() were chosen by SmolLM2's KL divergence.
std::vector<float> guessed_columns(const SourceTensor& tensor, std::span<const SourceTensor> all,
                                   int threads) {
  const std::vector<float> scales = norm_scales(tensor, all);
  std::vector<float> guesses;
  for (int64_t matrix = 0; matrix < tensor.count_from(2); ++matrix) {
    const std::vector<float> peaks = column_peaks(tensor, matrix, threads);
    const double mean = std::accumulate(peaks.begin(), peaks.end(), 0.0) / double(peaks.size());
    for (size_t i = 0; i < peaks.size(); ++i) {
      const float excess = peaks[i] > mean ? float(peaks[i] / mean) : 1;
      guesses.push_back(scales[i] * excess * excess);
    }
  }
  return guesses;
}

}  // namespace

void check_importance(const SourceTensor& tensor, const Importance& importance) {
  const auto found = importance.mean_squares.find(tensor.name);
  if (found == importance.mean_squares.end() || tensor.shape.size() < 2) return;
  const int64_t expected = tensor.shape[0] * tensor.count_from(2);
  if (std::ssize(found->second) == expected) return;
  fail("{}: it has {} values for {}, not {}, so it is for another model", importance.source,
       found->second.size(), tensor.name, expected);
}

ErrorWeights::ErrorWeights(const SourceTensor& tensor, std::span<const SourceTensor> all,
                           const Importance* importance, int threads)
    : matrix_rows_(tensor.shape[1]),
      is_measured_(importance != nullptr && importance->mean_squares.contains(tensor.name)),
      columns_(is_measured_ ? importance->mean_squares.at(tensor.name)
                            : guessed_columns(tensor, all, threads)) {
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
  const float* columns = &columns_[row / matrix_rows_ * values.size()];
  const float linear = is_measured_ ? 0 : 0.5f, quartic = is_measured_ ? 0.005f : 0.02f;
  const float squares = std::transform_reduce(values.begin(), values.end(), values.begin(), 1e-30f);
  const float inverse_rms = 1 / std::sqrt(squares / float(values.size()));
  for (size_t i = 0; i < values.size(); ++i) {
    const float size = inverse_rms * std::abs(values[i]), squared = size * size;
    weights[i] = columns[i] * (1 + linear * size + quartic * squared * squared);
  }
}

}  // namespace gannet::quantizing
