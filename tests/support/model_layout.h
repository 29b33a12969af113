// The keys and tensors that a model of any size has in its file, as llama.cpp loads them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/files/gguf/writer.h"

namespace gannet::test {

struct ModelShape {
  std::string architecture;
  uint32_t layers = 0, width = 0, hidden = 0, heads = 0, kv_heads = 0, head_size = 0;
  uint32_t vocabulary = 0, context = 32768;
  bool tied = true;
  bool has_head = false;           // One more layer drafts tokens.
  uint32_t delta_heads = 0;        // In Qwen3.5, as in LFM2, every other layer has attention.
  bool joins_delta_input = false;  // As Qwen3-Next's early files do.

  uint32_t experts = 0, experts_used = 0, expert_hidden = 0;
  uint32_t dense_layers = 0;  // At the start.
  bool joins_gate_and_up = false;

  // For Gemma 4, the heads above are the sliding layers'.
  uint32_t window = 0, global_period = 0, global_kv_heads = 0, shared_layers = 0, layer_input = 0;

  // DeepSeek2. `turned` is a part of the head's size.
  uint32_t query_rank = 0, latent = 0, turned = 0, value_size = 0;
};

struct TensorSink {
  using Shape = std::vector<int64_t>;
  // One that may be quantized, whose products keep the size of their input.
  std::function<void(const std::string& name, const Shape&)> matrix;
  std::function<void(const std::string& name, const Shape&, float low, float high)> floats;
};

// Sets the architecture's keys, and those of a byte-level BPE: see TinyModel.
void lay_out_model(const ModelShape& shape, gguf::Writer& keys, const TensorSink& sink);

}  // namespace gannet::test
