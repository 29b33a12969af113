#include "tests/support/tiny_adapter.h"

#include "kernels/base/strings.h"

#include <cmath>

#include "tests/support/random.h"

namespace gannet::test {
namespace {

constexpr float alpha = 6;

const float* floats_of(const TinyModel::Tensor& tensor) {
  return reinterpret_cast<const float*>(tensor.data.data());
}

}  // namespace

TinyModel tiny_adapter(const TinyModel& model, const std::string& architecture, const char* pattern,
                       int rank, uint32_t seed) {
  TinyModel adapter = model;
  adapter.tensors.clear();
  adapter.keys = {};
  adapter.keys.set("general.architecture", architecture);
  adapter.keys.set("general.type", "adapter");
  adapter.keys.set("adapter.type", "lora");
  adapter.keys.set("adapter.lora.alpha", alpha);
  Random random(seed);
  for (const auto& [name, tensor] : model.tensors) {
    const bool is_matrix = tensor.shape.size() > 1 && tensor.shape[0] % 32 == 0;
    if (!is_matrix || !name.ends_with(".weight") || !matches_stars(name, pattern)) continue;
    const int64_t columns = tensor.shape[0], rows = tensor.shape[1];
    const int64_t count = tensor.shape.size() > 2 ? tensor.shape[2] : 1;
    const auto add = [&, name = name](const char* suffix, int64_t width, int64_t height,
                                      float size) {
      adapter.set_values(name + suffix, {width, height, count},
                         random.values(width * height * count, -size, size));
    };
    const bool is_table = name == "token_embd.weight";
    add(".lora_a", is_table ? rank : columns, is_table ? rows : rank,
        1 / std::sqrt(float(columns)));
    add(".lora_b", rank, is_table ? columns : rows, 0.2f);
  }
  return adapter;
}

void merge(TinyModel& model, const TinyModel& adapter, float scale) {
  for (auto& [name, tensor] : model.tensors) {
    if (!adapter.tensors.contains(name + ".lora_a")) continue;
    const float* a = floats_of(adapter.tensors.at(name + ".lora_a"));
    const float* b = floats_of(adapter.tensors.at(name + ".lora_b"));
    const size_t rank = adapter.tensors.at(name + ".lora_b").shape[0];
    const size_t columns = tensor.shape[0], rows = tensor.shape[1];
    const bool is_table = name == "token_embd.weight";
    auto* weights = reinterpret_cast<float*>(tensor.data.data());
    for (size_t i = 0; i < tensor.data.size() / sizeof(float); ++i) {
      const size_t row = i / columns, column = i % columns;
      for (size_t r = 0; r < rank; ++r) {
        weights[i] +=
            scale * alpha / float(rank) *
            (is_table ? a[row * rank + r] * b[column * rank + r]
                      : b[row * rank + r] * a[(row / rows * rank + r) * columns + column]);
      }
    }
  }
}

}  // namespace gannet::test
