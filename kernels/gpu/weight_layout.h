// How a GPU holds a matrix; source/decode.inc reads it back.
//
// A row is cut into units: 32 quantized weights, or 8 float ones. Eight quantized units make a
// block. Eight rows make a tile, which has up to four planes. In each plane the eight rows' entries
// for one unit or block are adjacent, so that eight neighbouring threads read one aligned run:
//
//   low     A unit's codes or indices. 16 bytes of nibbles: byte i has weight i low and weight
//           i + 16 high, or if the nibbles are looked up, weights 2i and 2i + 1.
//           8 bytes of pairs: bits 2k, 2k + 1 of byte b of word h are weight 16h + 4k + b's.
//           4 bytes of bits: bit k of byte b is weight 4k + b's.
//   high    The rest of a unit: top bits in the same forms, signs, or the second half of a Q8_0 or
//           F32 unit.
//   scales  A block's fields as the file has them; those of short blocks side by side.
//   extra   More of them.
//
// 16-bit floats go in the order 0, 2, 1, 3 within each four: that in which masks part bytes into
// pairs. No weight is rounded. TQ1_0 alone grows by more than 2%: its digits take two bits each.
//
// Where a GPU streams weights through shared memory, row r's entries for unit u are in place
// r ^ (u / 2 & 6) of their eight. Threads that read a row's units 0, 4, 8 and 12 then share no
// bank.
//
// Before the tiles come the format's codebook, if it has one, and each matrix's scale.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/memory.h"

namespace gannet::gpu {

constexpr int layout_tile_rows = 8;
constexpr int block_units = 8;

struct WeightLayout {
  WeightLayout(Format format, int columns, int matrices = 1);

  bool has_nibble_codes() const { return low_bytes == 16 && !codebook.empty(); }

  int unit_columns;
  int units;        // In a row.
  int unit_scales;  // 2 if each sixteen weights of a unit have their own scale, or else 1.
  // The bytes of an entry in each plane.
  int low_bytes;
  int high_bytes;
  int scale_bytes;
  int extra_bytes;
  // Bytes from the start of a tile, where the low plane is.
  size_t high_at;
  size_t scales_at;
  size_t extra_at;
  size_t tile_bytes;
  std::span<const std::byte> codebook;
  size_t header_bytes;
  int row_shuffle = 0;  // The 6 above, where it applies.
};

void pack_header(const HostMatrix& matrix, const WeightLayout& layout, std::byte* to);
// Writes tile number `tile` of matrix `index` to the layout's tile_bytes at `to`.
void pack_tile(const HostMatrix& matrix, const WeightLayout& layout, int index, int tile,
               std::byte* to);

}  // namespace gannet::gpu
