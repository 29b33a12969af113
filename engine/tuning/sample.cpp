#include "engine/tuning/sample.h"

#include <cmath>
#include <random>

#include "engine/files/quantize/encoders.h"

namespace gannet {
namespace {

// It repeats a few blocks, whose number has no factor in common with that of a row's.
const Weight& add_matrix(Blueprint& blueprint, Format format, int rows, int columns) {
  std::mt19937 random(blueprint.matrices.size());
  std::vector<float> values(size_t{61} * info(format).block_size);
  for (float& value : values) value = (float(random()) * 0x1p-31f - 1) / std::sqrt(float(columns));
  std::vector<std::byte> blocks(info(format).row_bytes(values.size()));
  quantizing::encode(format, values, std::vector<float>(values.size(), 1), blocks);

  const auto bytes = std::make_shared<std::vector<std::byte>>();
  const size_t size = rows * info(format).row_bytes(columns);
  bytes->reserve(size + blocks.size());
  while (bytes->size() < size) bytes->insert(bytes->end(), blocks.begin(), blocks.end());
  const StoredMatrix stored{{format, rows, columns, std::span(*bytes).first(size), bytes}};
  return *blueprint.matrices.emplace_back(std::make_unique<Blueprint::Matrix>(stored));
}

Vector add_vector(Blueprint& blueprint, const std::vector<float>& values) {
  return {blueprint.vectors.emplace_back(std::make_unique<Blueprint::Values>(values)).get()};
}

}  // namespace

Blueprint sample_blueprint(int width) {
  constexpr int layers = 2, head_size = 128;
  Blueprint blueprint;
  Graph& g = blueprint.graph;
  const Norm norm{add_vector(blueprint, std::vector<float>(width, 1)), 1e-6f};
  std::vector<float> frequencies(head_size / 2, 1);
  for (size_t i = 1; i < frequencies.size(); ++i) frequencies[i] = frequencies[i - 1] * 0.85f;
  const Rotation rotation{.frequencies = add_vector(blueprint, frequencies)};
  const auto linear = [&](Value input, int rows, Format format = Format::Q4_K) {
    return g.linear(input, add_matrix(blueprint, format, rows, input.width));
  };

  Value x = g.embed(add_matrix(blueprint, Format::Q4_K, 256, width));
  for (int layer = 0; layer < layers; ++layer) {
    g.begin_layer();
    Value h = g.rms_norm(x, norm);
    const Value query = g.rope(linear(h, width), head_size, rotation);
    const Value key = g.rope(linear(h, width / 4), head_size, rotation);
    const Value value = linear(h, width / 4, Format::Q6_K);
    x = g.add(x, linear(g.attention(query, key, value, {.head_size = head_size}), width));
    h = g.rms_norm(x, norm);
    const Value gate = linear(h, 3 * width);
    const Value up = linear(h, 3 * width);
    x = g.add(x, linear(g.gate(gate, Activation::Silu, up), width, Format::Q6_K));
  }
  return blueprint;
}

}  // namespace gannet
