// The GGUF keys that describe an architecture.
#pragma once

#include <vector>

#include "engine/files/convert/families.h"
#include "engine/files/gguf/writer.h"

namespace gannet::convert {

// What config.json says of a model's shape, and what its tensors add to that.
struct Sizes {
  explicit Sizes(const Config& config);

  uint32_t layers, width, heads, kv_heads, head_size, vocabulary;
  uint32_t taps;  // Of a convolution.
  uint32_t experts;
  uint32_t delta_key_heads, delta_value_heads, delta_head_size;

  std::vector<bool> attends;  // For each layer, with any that drafts.
  uint32_t feed_forward_width = 0, expert_width = 0, shared_expert_width = 0;
  uint32_t dense_layers = 0;  // Those before the first that has experts.
};

void set_architecture_keys(const Config& config, const Sizes& sizes, gguf::Writer& writer);

}  // namespace gannet::convert
