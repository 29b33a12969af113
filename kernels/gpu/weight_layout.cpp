#include "kernels/gpu/weight_layout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/arithmetic.h"
#include "kernels/error.h"

namespace gannet::gpu {
namespace {

using Words = std::array<uint32_t, 4>;
constexpr uint32_t nibbles = 0x0F0F0F0F;
constexpr size_t cache_line = 128;

uint32_t word_at(const std::byte* bytes, int index = 0) {
  uint32_t word = 0;
  std::memcpy(&word, bytes + sizeof word * index, sizeof word);
  return word;
}

// Where one row's entries go in a tile.
struct RowWriter {
  const WeightLayout& layout;
  std::byte* tile;
  int row;

  template <size_t Bytes>
  std::byte* entry(size_t plane, int index) const {
    return tile + plane + (size_t(index) * layout_tile_rows + row) * Bytes;
  }
  void low(int unit, const void* from) const { std::memcpy(entry<16>(0, unit), from, 16); }
  template <size_t Bytes>
  void high(int unit, const void* from) const {
    std::memcpy(entry<Bytes>(layout.high_at, unit), from, Bytes);
  }
  void scales(int block, const void* from) const {
    std::memcpy(entry<16>(layout.scales_at, block), from, 16);
  }
  void unit_half(size_t plane, int unit, const std::byte* from) const {
    std::memcpy(entry<16>(plane, unit / block_units) + 2 * (unit % block_units), from, 2);
  }
};

// A low-plane entry from the low (shift 0) or high (shift 4) nibbles of 32 bytes.
Words gather_nibbles(const std::byte* bytes, int shift) {
  Words words{};
  for (int i = 0; i < 4; ++i) {
    words[i] = (word_at(bytes, i) >> shift & nibbles) | (word_at(bytes, i + 4) >> shift & nibbles)
                                                            << 4;
  }
  return words;
}

// A high-plane word from the `Width` bits at `shift` of each of 32 / Width bytes.
template <int Width>
uint32_t gather_bits(const std::byte* bytes, int shift) {
  constexpr uint32_t mask = 0x01010101U * ((1U << Width) - 1);
  uint32_t word = 0;
  for (int k = 0; k < 8 / Width; ++k) word |= (word_at(bytes, k) >> shift & mask) << (Width * k);
  return word;
}

// Each packer takes the bytes of `index`: a block of a K-quant, else a unit.

void pack_f32(const std::byte* from, int index, const RowWriter& to) {
  to.low(index, from);
  to.high<16>(index, from + 16);
}

void pack_16_bit_floats(const std::byte* from, int index, const RowWriter& to) {
  std::array<uint16_t, 8> values{};
  std::memcpy(values.data(), from, sizeof values);
  std::swap(values[1], values[2]);
  std::swap(values[5], values[6]);
  to.low(index, values.data());
}

template <bool HasOffset, bool HasFifthBit>
void pack_nibble_unit(const std::byte* from, int index, const RowWriter& to) {
  to.unit_half(to.layout.scales_at, index, from);
  from += 2;
  if (HasOffset) {
    to.unit_half(to.layout.extra_at, index, from);
    from += 2;
  }
  if (HasFifthBit) {
    const uint32_t in_order = word_at(from);
    uint32_t word = 0;
    // The product copies bit b of a nibble to the foot of byte b.
    for (int k = 0; k < 8; ++k) word |= ((in_order >> 4 * k & 15) * 0x204081 & 0x01010101) << k;
    to.high<4>(index, &word);
    from += 4;
  }
  to.low(index, from);
}

void pack_q8_0(const std::byte* from, int index, const RowWriter& to) {
  to.unit_half(to.layout.scales_at, index, from);
  to.low(index, from + 2);
  to.high<16>(index, from + 18);
}

template <bool HasFifthBit>
void pack_nibble_block(const std::byte* from, int index, const RowWriter& to) {
  to.scales(index, from);
  const std::byte* quants = from + (HasFifthBit ? 48 : 16);
  for (int j = 0; j < block_units; ++j) {
    const int unit = index * block_units + j;
    to.low(unit, gather_nibbles(quants + 32 * (j / 2), 4 * (j % 2)).data());
    if (!HasFifthBit) continue;
    const uint32_t word = gather_bits<1>(from + 16, j);
    to.high<4>(unit, &word);
  }
}

void pack_q6_k(const std::byte* from, int index, const RowWriter& to) {
  to.scales(index, from + 192);
  std::memcpy(to.entry<2>(to.layout.extra_at, index), from + 208, 2);
  for (int j = 0; j < block_units; ++j) {
    const int unit = index * block_units + j;
    to.low(unit, gather_nibbles(from + 64 * (j / 4) + 32 * (j % 2), 4 * (j / 2 % 2)).data());
    const std::byte* tops = from + 128 + 32 * (j / 4);
    const std::array words{gather_bits<2>(tops, 2 * (j % 4)),
                           gather_bits<2>(tops + 16, 2 * (j % 4))};
    to.high<8>(unit, words.data());
  }
}

template <auto Pack>
void pack_row(const std::byte* from, int count, int bytes_each, const RowWriter& to) {
  for (int i = 0; i < count; ++i) Pack(from + size_t(i) * bytes_each, i, to);
}

struct Packing {
  Format format;
  int high_bytes;   // A unit.
  int extra_bytes;  // A block.
  void (*pack)(const std::byte* from, int count, int bytes_each, const RowWriter& to);
};

constexpr Packing packings[] = {
    {Format::F32, 16, 0, pack_row<pack_f32>},
    {Format::F16, 0, 0, pack_row<pack_16_bit_floats>},
    {Format::BF16, 0, 0, pack_row<pack_16_bit_floats>},
    {Format::Q4_0, 0, 0, pack_row<pack_nibble_unit<false, false>>},
    {Format::Q4_1, 0, 16, pack_row<pack_nibble_unit<true, false>>},
    {Format::Q5_0, 4, 0, pack_row<pack_nibble_unit<false, true>>},
    {Format::Q5_1, 4, 16, pack_row<pack_nibble_unit<true, true>>},
    {Format::Q8_0, 16, 0, pack_row<pack_q8_0>},
    {Format::Q4_K, 0, 0, pack_row<pack_nibble_block<false>>},
    {Format::Q5_K, 4, 0, pack_row<pack_nibble_block<true>>},
    {Format::Q6_K, 8, 2, pack_row<pack_q6_k>},
};

const Packing& packing_of(Format format) {
  const auto* found = std::ranges::find(packings, format, &Packing::format);
  if (found == std::end(packings)) fail("GPUs cannot run {} weights", info(format).name);
  return *found;
}

}  // namespace

WeightLayout::WeightLayout(Format format, int columns)
    : unit_columns(info(format).quantized() ? 32 : 8),
      units(columns / unit_columns),
      high_bytes(packing_of(format).high_bytes) {
  const size_t blocks = info(format).quantized() ? divide_up(units, block_units) : 0;
  high_at = size_t(units) * layout_tile_rows * 16;
  scales_at = high_at + size_t(units) * layout_tile_rows * high_bytes;
  extra_at = scales_at + blocks * layout_tile_rows * 16;
  tile_bytes =
      round_up(extra_at + blocks * layout_tile_rows * packing_of(format).extra_bytes, cache_line);
}

void pack_tile(const HostMatrix& matrix, const WeightLayout& layout, int tile, std::byte* to) {
  const FormatInfo& format = info(matrix.format);
  const Packing& packing = packing_of(matrix.format);
  const int columns_each = std::max(format.block_size, layout.unit_columns);
  for (int row = 0; row < layout_tile_rows; ++row) {
    // Rows past the end repeat the last, so that kernels may read them.
    const size_t source = std::min(tile * layout_tile_rows + row, matrix.rows - 1);
    packing.pack(matrix.data.data() + source * format.row_bytes(matrix.columns),
                 matrix.columns / columns_each, int(format.row_bytes(columns_each)),
                 {layout, to, row});
  }
}

}  // namespace gannet::gpu
