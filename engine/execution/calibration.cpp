#include "engine/execution/calibration.h"

#include <algorithm>
#include <utility>

namespace gannet {
namespace {

void read_view(Device& device, const View& view, std::vector<float>& to) {
  to.resize(size_t(view.rows - 1) * view.stride + view.width);
  device.read(*view.buffer, view.offset * sizeof(float), std::as_writable_bytes(std::span(to)));
}

// Unfused, each product reads just what its matrix is multiplied by.
SessionOptions watched(SessionOptions options, decltype(options.before_command) watcher) {
  options.fuse = false;
  options.before_command = std::move(watcher);
  return options;
}

}  // namespace

Calibration::Calibration(const Model& model, SessionOptions options)
    : model_(model),
      session_(model, watched(std::move(options), std::bind_front(&Calibration::measure, this))) {}

// The last layer's products and the output see only the tokens that have logits. Those are dear.
void Calibration::read(std::span<const Token> chunk) {
  session_.rewind(0);
  session_.evaluate(chunk, std::min(128, int(chunk.size())));
}

void Calibration::measure(Device& device, const Command& command) {
  ExpertLinear product;  // A plain one has one slot.
  if (const auto* linear = std::get_if<Linear>(&command)) {
    product = {linear->input, {}, linear->products[0].weight, linear->products[0].output};
  } else if (const auto* experts = std::get_if<ExpertLinear>(&command)) {
    product = *experts;
  } else {
    return;
  }
  read_view(device, product.input, input_);
  if (product.experts) read_view(device, product.experts, experts_);
  const size_t columns = product.weight->columns;
  Sums& sums = sums_[model_.tensor_name(product.weight)];
  sums.squares.resize(columns * product.weight->count);
  sums.inputs.resize(product.weight->count);
  for (size_t token = 0; token < size_t(product.input.rows); ++token) {
    for (size_t slot = 0; slot < size_t(product.slots()); ++slot) {
      const auto matrix =
          product.experts ? size_t(experts_[token * product.experts.stride + slot]) : slot;
      const float* x =
          &input_[token * product.input.stride + (product.shares_input() ? 0 : slot * columns)];
      double* squares = &sums.squares[matrix * columns];
      for (size_t i = 0; i < columns; ++i) squares[i] += double(x[i]) * x[i];
      ++sums.inputs[matrix];
    }
  }
}

quantizing::Importance Calibration::result() const {
  quantizing::Importance importance{.source = "the calibration"};
  for (const auto& [name, sums] : sums_) {
    std::vector<float>& means = importance.mean_squares[name];
    const size_t columns = sums.squares.size() / sums.inputs.size();
    for (size_t i = 0; i < sums.squares.size(); ++i) {
      means.push_back(
          float(sums.squares[i] / double(std::max<int64_t>(sums.inputs[i / columns], 1))));
    }
  }
  return importance;
}

}  // namespace gannet
