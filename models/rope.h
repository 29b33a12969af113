#pragma once

#include "models/loader.h"

namespace gannet {

struct RopeStyle {
  Rotation::Pairs pairs = Rotation::Pairs::HalfSplit;
  bool sliding = false;   // Takes the keys that end in `_swa`, and is neither scaled nor divided.
  bool magnified = true;  // By YaRN.
};

int original_context(Loader& file);  // That the model was trained on, before any scaling.

// The rotation that a file's keys describe, with linear or YaRN scaling and Llama 3's divisors.
Rotation load_rotation(Loader& file, const RopeStyle& style, int head_size);

}  // namespace gannet
