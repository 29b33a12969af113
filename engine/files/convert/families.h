// The families that can be converted, and what their config.json may say.
#pragma once

#include <string_view>

#include "engine/files/json_node.h"

namespace gannet::convert {

struct Family {
  enum Trait : unsigned {
    InterleavesPairs = 1,  // GGUF has its rotated pairs side by side.
    HasQkvBiases = 2,
    HasHeadNorms = 4,
    IsHybridQwen = 8,  // It has delta nets, gated attention, and norms that add 1 to a weight.
    IsLfm = 16,
    SeesImages = 32,
    ObeysWindow = 64,  // Its `sliding_window` is in use, in every layer.
  };

  std::string_view type;          // As config.json names it.
  std::string_view architecture;  // As GGUF does.
  unsigned traits;
  // transformers' defaults.
  double epsilon = 1e-6;
  double rope_base = 1e4;
  bool is_tied = false;
  uint32_t head_size = 0;  // 0 if the heads share out the width.

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

// A config.json. A model that also sees images keeps its language model's settings in a part of it.
struct Config {
  // Throws for another family, or for a variant that a GGUF file could not express.
  explicit Config(const Node& file);

  Node operator[](std::string_view key) const { return text[key]; }
  bool is_tied() const;
  // What says how the global layers rotate, or the sliding ones.
  Node rope(bool of_sliding_layers = false) const;
  double rotated_share() const;  // Of a head.

  Node whole;
  Node text;
  const Family& family;
};

}  // namespace gannet::convert
