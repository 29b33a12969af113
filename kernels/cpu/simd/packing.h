// From the file's rows to strips, and back. A strip is two panels, with their blocks in turn.
#pragma once

#include "kernels/cpu/simd/formats.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int strip_panels = 2;
constexpr int strip_rows = strip_panels * lanes;

// The blocks of the file have `words` words, and `odd_bytes` more at byte `odd_at`.
[[gnu::noinline]] inline void pack_strip(const std::byte* file_rows, int count, int blocks,
                                         int words, int odd_at, int odd_bytes, size_t packed_bytes,
                                         std::byte* strip) {
  const size_t block_bytes = 4 * words + odd_bytes;
  const size_t words_at = odd_at == 0 ? odd_bytes : 0;
  for (int panel = 0; panel < strip_panels; ++panel) {
    const std::byte* rows[lanes];
    for (int i = 0; i < lanes; ++i) {
      rows[i] = file_rows + std::min(panel * lanes + i, count - 1) * block_bytes * blocks;
    }
    // The next panel follows this one in the file, and is fetched in order meanwhile.
    const std::byte* ahead = rows[0] + lanes * block_bytes * blocks;
    for (int block = 0; block < blocks; ++block) {
      std::byte* to = strip + (block * strip_panels + panel) * packed_bytes;
      for (int next = 0; next < words; next += 4) {
        const int word = std::min(next, words - 4);
        prefetch(ahead + (block * block_bytes + words_at + 4 * word) * lanes, 4 * sizeof(Words));
        transpose_quads(rows, block * block_bytes + words_at + 4 * word, to + word * sizeof(Words));
      }
      const auto copy_odd = [&](size_t bytes) GANNET_INLINE_LAMBDA {
        GANNET_UNROLL
        for (int i = 0; i < lanes; ++i) {
          std::memcpy(to + words * sizeof(Words) + bytes * i,
                      rows[i] + block * block_bytes + odd_at, bytes);
        }
      };
      if (odd_bytes == 1) copy_odd(1);
      if (odd_bytes == 2) copy_odd(2);
    }
  }
}

template <typename Block>
void pack(const std::byte* rows, int count, int columns, std::byte* strip) {
  constexpr int bytes = sizeof(Block) / lanes;
  constexpr int words = (bytes - Block::odd_bytes) / 4;
  pack_strip(rows, count, columns / Block::block_size, words, Block::odd_at, Block::odd_bytes,
             sizeof(Block), strip);
}

// A group's weights are scale * (q - zero) + offset.
struct Affine {
  Floats scale;
  Floats offset;
};

// `block` is packed or unpacked.
template <typename Block, typename Source>
GANNET_INLINE Affine affine_of(const Source& block, int group) {
  Affine affine{};
  if constexpr (Block::family == Family::Large) {
    affine.scale = block.scale() * to_floats(factor_values(block.factor(group)));
    if constexpr (Block::has_offset) {
      const Words min = block.min(group * Block::group_size / Block::offset_size);
      affine.offset -= block.min_scale() * to_floats(Ints(min));
    }
  } else {
    affine.scale = block.scale(group);
    if constexpr (Block::has_offset) affine.offset = block.offset();
  }
  return affine;
}

// Columns 4i to 4i + 3 of one lane.
template <typename Block>
GANNET_INLINE void decode_quad(const Block& block, int lane, int i, float* output) {
  if constexpr (Block::family == Family::Float) {
    for (int j = 0; j < 4; ++j) output[j] = block.value(4 * i + j)[lane];
  } else {
    const auto [scale, offset] = affine_of<Block>(block, 4 * i / Block::group_size);
    const uint32_t bytes = block.quants(i)[lane];
    for (int j = 0; j < 4; ++j) {
      const auto quant = int8_t((bytes >> (8 * j)) - Block::zero);
      output[j] = scale[lane] * float(quant) + offset[lane];
    }
  }
}

template <typename Block>
void decode_row(const std::byte* strip, int row, int columns, float* output) {
  const Block* blocks = reinterpret_cast<const Block*>(strip) + row / lanes;
  for (int column = 0; column < columns; column += 4) {
    decode_quad(blocks[column / Block::block_size * strip_panels], row % lanes,
                column % Block::block_size / 4, output + column);
  }
}

}  // namespace gannet::cpu::GANNET_ISA
