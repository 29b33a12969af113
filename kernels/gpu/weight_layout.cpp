#include "kernels/gpu/weight_layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/formats/codebooks.h"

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

// A low-plane entry from the low (shift 0) or high (shift 4) nibbles of 32 bytes.
Words gather_nibbles(const std::byte* bytes, int shift) {
  Words words{};
  for (int i = 0; i < 4; ++i) {
    words[i] = (word_at(bytes, i) >> shift & nibbles) | (word_at(bytes, i + 4) >> shift & nibbles)
                                                            << 4;
  }
  return words;
}

// A word from the `Width` bits at `shift` of each of 32 / Width bytes.
template <int Width>
uint32_t gather_bits(const std::byte* bytes, int shift) {
  constexpr uint32_t mask = 0x01010101U * ((1U << Width) - 1);
  uint32_t word = 0;
  for (int k = 0; k < 8 / Width; ++k) word |= (word_at(bytes, k) >> shift & mask) << (Width * k);
  return word;
}

// Each reader makes a plane's entry for unit j, from a field of one of the file's blocks.

template <size_t Bytes>
Words slice(const std::byte* from, int j) {
  Words words{};
  std::memcpy(words.data(), from + Bytes * j, Bytes);
  return words;
}

Words halves(const std::byte* from, int /*j*/) {
  auto values = std::bit_cast<std::array<uint16_t, 8>>(slice<16>(from, 0));
  std::swap(values[1], values[2]);
  std::swap(values[5], values[6]);
  return std::bit_cast<Words>(values);
}

Words k_nibbles(const std::byte* from, int j) {
  return gather_nibbles(from + 32 * (j / 2), 4 * (j % 2));
}

Words q6_nibbles(const std::byte* from, int j) {
  return gather_nibbles(from + 64 * (j / 4) + 32 * (j % 2), 4 * (j / 2 % 2));
}

Words k_pairs(const std::byte* from, int j) {
  from += 32 * (j / 4);
  return {gather_bits<2>(from, 2 * (j % 4)), gather_bits<2>(from + 16, 2 * (j % 4))};
}

Words k_bits(const std::byte* from, int j) { return {gather_bits<1>(from, j)}; }

Words ordered_bits(const std::byte* from, int j) {
  const uint32_t in_order = word_at(from, j);
  uint32_t word = 0;
  // The product copies bit b of a nibble to the foot of byte b.
  for (int k = 0; k < 8; ++k) word |= ((in_order >> 4 * k & 15) * 0x204081 & 0x01010101) << k;
  return {word};
}

Words ordered_pairs(const std::byte* from, int j) {
  std::array<std::byte, 32> codes{};
  for (int i = 0; i < 32; ++i) codes[i] = from[8 * j + i / 4] >> 2 * (i % 4);
  return k_pairs(codes.data(), 0);
}

// See kernels/reference/blocks.cpp.
Words ternary_digits(const std::byte* from, int j) {
  constexpr uint8_t powers[] = {1, 3, 9, 27, 81};
  std::array<std::byte, 32> codes{};
  for (int i = 0; i < 32; ++i) {
    const int column = 32 * j + i;
    const int at = column < 160 ? i : column < 240 ? 32 + i % 16 : 48 + i % 4;
    const int digit = column < 160 ? j : column < 240 ? (column - 160) / 16 : (column - 240) / 4;
    codes[i] = std::byte(uint8_t(uint8_t(from[at]) * powers[digit]) * 3 >> 8);
  }
  return k_pairs(codes.data(), 0);
}

// The file has the low nibbles of `Run` bytes, then their high ones.
template <int Run>
Words neighbours(const std::byte* from, int j) {
  std::array<uint8_t, 16> pairs{};
  for (int i = 0; i < 16; i += 2) {
    const auto first = uint8_t(from[16 * j + i]), second = uint8_t(from[16 * j + i + 1]);
    const int at = i / Run * Run + i % Run / 2;
    pairs[at] = uint8_t((first & 15) | second << 4);
    pairs[at + Run / 2] = uint8_t(first >> 4 | (second & 0xf0));
  }
  return std::bit_cast<Words>(pairs);
}

// One lookup then gives both of a byte's levels.
constexpr Codebook<256, 2> level_pairs(const int8_t (&levels)[16]) {
  Codebook<256, 2> book{};
  for (int byte = 0; byte < 256; ++byte) {
    book.entries[byte][0] = levels[byte % 16];
    book.entries[byte][1] = levels[byte / 16];
  }
  return book;
}

constexpr auto iq4_pairs = level_pairs(iq4_levels);
constexpr auto fp4_pairs = level_pairs(fp4_levels);

struct UnitField {
  int bytes = 0;  // Of an entry.
  int at = 0;     // In the file's block.
  Words (*read)(const std::byte* from, int j) = nullptr;
};

// Up to two ranges of the file's block.
struct BlockField {
  int at = 0;
  int bytes = 0;
  int second_at = 0;
  int second_bytes = 0;
};

struct AnyCodebook {
  constexpr AnyCodebook() = default;
  template <size_t Entries, size_t Width>
  constexpr AnyCodebook(const Codebook<Entries, Width>& book) : data(&book), bytes(sizeof book) {}

  const void* data = nullptr;
  size_t bytes = 0;
};

struct Packing {
  Format format;
  UnitField low, high;
  BlockField scales, extra;
  AnyCodebook codebook;
};

using enum Format;

constexpr Packing packings[] = {
    {F32, {16, 0, slice<16>}, {16, 16, slice<16>}},
    {F16, {16, 0, halves}},
    {BF16, {16, 0, halves}},
    {F8_E4M3, {8, 0, slice<8>}},
    {Q1_0, {4, 2, ordered_bits}, {}, {0, 2}},
    {Q2_0, {8, 2, ordered_pairs}, {}, {0, 2}},
    {Q4_0, {16, 2, slice<16>}, {}, {0, 2}},
    {Q4_1, {16, 4, slice<16>}, {}, {0, 2}, {2, 2}},
    {Q5_0, {16, 6, slice<16>}, {4, 2, ordered_bits}, {0, 2}},
    {Q5_1, {16, 8, slice<16>}, {4, 4, ordered_bits}, {0, 2}, {2, 2}},
    {Q8_0, {16, 2, slice<16>}, {16, 18, slice<16>}, {0, 2}},
    {Q2_K, {8, 16, k_pairs}, {}, {0, 16}, {80, 4}},
    {Q3_K, {8, 32, k_pairs}, {4, 0, k_bits}, {96, 14}},
    {Q4_K, {16, 16, k_nibbles}, {}, {0, 16}},
    {Q5_K, {16, 48, k_nibbles}, {4, 16, k_bits}, {0, 16}},
    {Q6_K, {16, 0, q6_nibbles}, {8, 128, k_pairs}, {192, 16}, {208, 2}},
    {IQ1_S, {4, 2, slice<4>}, {}, {34, 16}, {0, 2}, iq1_s_codebook},
    {IQ1_M, {4, 0, slice<4>}, {}, {32, 16}, {48, 8}, iq1_s_codebook},
    {IQ2_XXS, {8, 2, slice<8>}, {}, {0, 2}, {}, iq2_xxs_codebook},
    {IQ2_XS, {8, 2, slice<8>}, {}, {66, 8}, {0, 2}, iq2_xs_codebook},
    {IQ2_S, {4, 2, slice<4>}, {4, 34, slice<4>}, {66, 16}, {0, 2}, iq2_s_codebook},
    {IQ3_XXS, {8, 2, slice<8>}, {4, 66, slice<4>}, {0, 2}, {}, iq3_xxs_codebook},
    {IQ3_S, {8, 2, slice<8>}, {4, 74, slice<4>}, {66, 8}, {106, 4, 0, 2}, iq3_s_codebook},
    {IQ4_NL, {16, 2, neighbours<16>}, {}, {0, 2}, {}, iq4_pairs},
    {IQ4_XS, {16, 8, neighbours<16>}, {}, {0, 8}, {}, iq4_pairs},
    {TQ1_0, {8, 0, ternary_digits}, {}, {52, 2}},
    {TQ2_0, {8, 0, k_pairs}, {}, {64, 2}},
    {MXFP4, {16, 1, neighbours<16>}, {}, {0, 1}, {}, fp4_pairs},
    {NVFP4, {16, 4, neighbours<8>}, {}, {0, 4}, {}, fp4_pairs},
};

size_t packing_index(Format format) {
  const auto* found = std::ranges::find(packings, format, &Packing::format);
  if (found == std::end(packings)) fail("GPUs cannot run {} weights", info(format).name);
  return found - packings;
}

// Writes one row's entries in a tile. Its packing is a constant, so that the readers are inlined.
template <size_t Index>
void pack_row(const std::byte* from, const FormatInfo& format, const WeightLayout& layout, int row,
              std::byte* tile) {
  static constexpr Packing packing = packings[Index];
  const auto entry = [&](size_t plane, int index, int bytes, int shuffle = 0) {
    return tile + plane +
           (size_t(index) * layout_tile_rows + (row ^ (index / 2 & shuffle))) * bytes;
  };
  const int units_each = std::max(format.block_size / layout.unit_columns, 1);
  const size_t bytes_each = format.row_bytes(size_t(units_each) * layout.unit_columns);
  const int shift = std::countr_zero(unsigned(units_each));
  for (int unit = 0; unit < layout.units; unit += units_each, from += bytes_each) {
    for (int j = 0; j < units_each; ++j) {
      constexpr UnitField low = packing.low, high = packing.high;
      std::memcpy(entry(0, unit + j, low.bytes, layout.row_shuffle),
                  low.read(from + low.at, j).data(), low.bytes);
      if constexpr (high.bytes != 0) {
        std::memcpy(entry(layout.high_at, unit + j, high.bytes, layout.row_shuffle),
                    high.read(from + high.at, j).data(), high.bytes);
      }
    }
    const auto copy = [&](size_t plane, int bytes, BlockField field)
        __attribute__((always_inline)) {
      std::byte* to =
          entry(plane, unit / block_units, bytes) + (unit % block_units >> shift) * field.bytes;
      std::memcpy(to, from + field.at, field.bytes);
      std::memcpy(to + field.bytes, from + field.second_at, field.second_bytes);
    };
    copy(layout.scales_at, layout.scale_bytes, packing.scales);
    copy(layout.extra_at, layout.extra_bytes, packing.extra);
  }
}

constexpr auto row_packers = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array{pack_row<Index>...};
}
(std::make_index_sequence<std::size(packings)>());

}  // namespace

WeightLayout::WeightLayout(Format format, int columns, int matrices)
    : unit_columns(info(format).quantized() ? 32 : 8), units(columns / unit_columns) {
  const Packing& packing = packings[packing_index(format)];
  const auto entry_bytes = [&](const BlockField& field) {
    const unsigned bytes = (field.bytes + field.second_bytes) * 256 / info(format).block_size;
    return bytes == 0 ? 0 : int(std::bit_ceil(bytes));
  };
  constexpr Format scaled_by_sixteens[] = {Format::Q2_K,  Format::Q3_K,   Format::Q6_K,
                                           Format::IQ1_M, Format::IQ2_XS, Format::IQ2_S,
                                           Format::NVFP4};
  unit_scales = 1 + int(std::ranges::count(scaled_by_sixteens, format));
  low_bytes = packing.low.bytes;
  high_bytes = packing.high.bytes;
  scale_bytes = entry_bytes(packing.scales);
  extra_bytes = entry_bytes(packing.extra);
  const size_t blocks = divide_up(units, block_units);
  high_at = size_t(units) * layout_tile_rows * low_bytes;
  scales_at = high_at + size_t(units) * layout_tile_rows * high_bytes;
  extra_at = scales_at + blocks * layout_tile_rows * scale_bytes;
  tile_bytes = round_up(extra_at + blocks * layout_tile_rows * extra_bytes, cache_line);
  codebook = {static_cast<const std::byte*>(packing.codebook.data), packing.codebook.bytes};
  header_bytes = round_up(codebook.size() + sizeof(float) * matrices, cache_line);
}

void pack_header(const HostMatrix& matrix, const WeightLayout& layout, std::byte* to) {
  to = std::ranges::copy(layout.codebook, to).out;
  for (int i = 0; i < matrix.count; ++i) {
    const float scale = matrix.scales.empty() ? 1 : matrix.scales[i];
    std::memcpy(to + i * sizeof scale, &scale, sizeof scale);
  }
}

void pack_tile(const HostMatrix& matrix, const WeightLayout& layout, int index, int tile,
               std::byte* to) {
  const FormatInfo& format = info(matrix.format);
  const auto pack = row_packers[packing_index(matrix.format)];
  for (int row = 0; row < layout_tile_rows; ++row) {
    // Rows past the end repeat the last, so that kernels may read them.
    const size_t source = std::min(tile * layout_tile_rows + row, matrix.rows - 1);
    pack(matrix.data.data() + index * matrix.stride + source * format.row_bytes(matrix.columns),
         format, layout, row, to);
  }
}

}  // namespace gannet::gpu
