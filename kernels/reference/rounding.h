// Imitates what right kernels do to the input of a product, a route or attention's scores.
#pragma once

#include <cstdint>

namespace gannet::reference {

struct Rows;

struct Rounding {
  enum class Bytes {
    None,
    ByRun,     // Each run of 32 values becomes multiples of its greatest magnitude over 127.
    AsPrompt,  // As in kernels/prompt_rounding.h.
  };

  Bytes bytes = Bytes::None;
  // If not 0, each value first moves as far as floats' rounding can move it, up or down at random.
  uint32_t seed = 0;
};

Rows rounded(Rows x, const Rounding& rounding);

// Unless the seed is 0, moves each value up or down, by `share` of its magnitude and by `step`.
Rows nudged(Rows x, uint32_t seed, float share, float step = 0);

}  // namespace gannet::reference
