// Quantized blocks as a quantizer sees them, apart from how a format lays out their bits.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/formats/half.h"

namespace gannet {

// What a format can say of a block, whatever its layout. For a value in group g:
//   value = scale * factors[g] * level(code) + offset * offset_factors[g]
// A block of one group has no factors, which is to say that they are 1. In one of several, the
// offset is never positive.
struct Grid {
  int groups = 1;
  int group_size = 32;
  int levels = 16;  // With an offset they count from 0, and else from -levels / 2.
  bool has_offset = false;
  int factors = 0;              // How many values a factor has. They count as the levels do.
  bool has_iq4_levels = false;  // These are unevenly spaced: see `iq4_levels`.

  [[gnu::always_inline]] constexpr int block_size() const { return groups * group_size; }
};

// Codes and factors count from 0 for their least value.
struct FittedBlock {
  Half scale;
  Half offset;
  std::array<uint8_t, 16> factors;
  std::array<uint8_t, 16> offset_factors;
  std::array<uint8_t, 256> codes;
};

}  // namespace gannet
