#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace gannet {

// The formats that gannet computes with. The values are GGUF's tensor type ids.
enum class Format : uint32_t {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  IQ2_XXS = 16,
  IQ2_XS = 17,
  IQ3_XXS = 18,
  IQ1_S = 19,
  IQ4_NL = 20,
  IQ3_S = 21,
  IQ2_S = 22,
  IQ4_XS = 23,
  IQ1_M = 29,
  BF16 = 30,
  TQ1_0 = 34,
  TQ2_0 = 35,
  MXFP4 = 39,
  NVFP4 = 40,
  Q1_0 = 41,
  Q2_0 = 42,
  F8_E4M3 = 43,
};

struct FormatInfo {
  Format format;
  std::string_view name;  // As GGUF tools print it: "f16", "q4_K".
  int block_size;         // Weights in a block.
  int block_bytes;

  bool quantized() const { return block_size > 1; }
  size_t row_bytes(size_t columns) const { return columns / block_size * block_bytes; }
};

// The formats that every device runs.
std::span<const FormatInfo> all_formats();
bool is_runnable(Format format);
bool is_cache_format(Format format);  // Keys and values can be kept in it.

// These also know the rest of GGUF's types, so that any file can be read and listed.
const FormatInfo* find_format(uint32_t type_id);
const FormatInfo* find_format(std::string_view name);  // In any letter case.
const FormatInfo& info(Format format);

}  // namespace gannet
