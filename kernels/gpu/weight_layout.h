// How a GPU holds a matrix; source/decode.inc reads it back.
//
// A row is cut into units: 32 quantized weights, or 8 float ones. Eight quantized units make a
// block. Eight rows make a tile, which has up to four planes. In each plane the eight rows' entries
// for one unit or block are adjacent, so that eight neighbouring threads read one aligned run:
//
//   low     16 bytes a unit. Nibble formats: byte i has weight i low and weight i + 16 high.
//   high    The rest of a unit. 4 bytes: bit k of byte b is the fifth bit of weight 4k + b.
//           8 bytes: bits 2k, 2k + 1 of byte b of word h top weight 16h + 4k + b.
//           16 bytes: the second half of a Q8_0 or F32 unit.
//   scales  16 bytes a block: a K-quant's own, or the eight units' f16 scales.
//   extra   Q6_K's f16 block scale, or the eight units' f16 offsets.
//
// 16-bit floats go in the order 0, 2, 1, 3 within each four: that in which masks part bytes into
// pairs. No weight is rounded, and only the last tile and block are padded.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/memory.h"

namespace gannet::gpu {

constexpr int layout_tile_rows = 8;
constexpr int block_units = 8;

struct WeightLayout {
  WeightLayout(Format format, int columns);

  int unit_columns;
  int units;       // In a row.
  int high_bytes;  // Of a unit.
  // Bytes from the start of a tile, where the low plane is.
  size_t high_at;
  size_t scales_at;
  size_t extra_at;
  size_t tile_bytes;
};

// Writes tile number `tile` of `matrix` to the layout's tile_bytes at `to`.
void pack_tile(const HostMatrix& matrix, const WeightLayout& layout, int tile, std::byte* to);

}  // namespace gannet::gpu
