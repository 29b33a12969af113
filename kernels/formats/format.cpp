#include "kernels/formats/format.h"

#include <algorithm>
#include <cassert>
#include <cctype>

namespace gannet {
namespace {

using enum Format;

constexpr FormatInfo runnable[] = {
    {F32, "f32", 1, 4},          {F16, "f16", 1, 2},         {BF16, "bf16", 1, 2},
    {Q1_0, "q1_0", 128, 18},     {Q2_0, "q2_0", 64, 18},     {Q4_0, "q4_0", 32, 18},
    {Q4_1, "q4_1", 32, 20},      {Q5_0, "q5_0", 32, 22},     {Q5_1, "q5_1", 32, 24},
    {Q8_0, "q8_0", 32, 34},      {Q2_K, "q2_K", 256, 84},    {Q3_K, "q3_K", 256, 110},
    {Q4_K, "q4_K", 256, 144},    {Q5_K, "q5_K", 256, 176},   {Q6_K, "q6_K", 256, 210},
    {IQ1_S, "iq1_s", 256, 50},   {IQ1_M, "iq1_m", 256, 56},  {IQ2_XXS, "iq2_xxs", 256, 66},
    {IQ2_XS, "iq2_xs", 256, 74}, {IQ2_S, "iq2_s", 256, 82},  {IQ3_XXS, "iq3_xxs", 256, 98},
    {IQ3_S, "iq3_s", 256, 110},  {IQ4_NL, "iq4_nl", 32, 18}, {IQ4_XS, "iq4_xs", 256, 136},
    {TQ1_0, "tq1_0", 256, 54},   {TQ2_0, "tq2_0", 256, 66},  {MXFP4, "mxfp4", 32, 17},
    {NVFP4, "nvfp4", 64, 36},    {F8_E4M3, "f8_e4m3", 1, 1},
};

constexpr FormatInfo listed_only[] = {
    {Format{9}, "q8_1", 32, 36}, {Format{15}, "q8_K", 256, 292}, {Format{24}, "i8", 1, 1},
    {Format{25}, "i16", 1, 2},   {Format{26}, "i32", 1, 4},      {Format{27}, "i64", 1, 8},
    {Format{28}, "f64", 1, 8},
};

template <typename Predicate>
const FormatInfo* find_row(Predicate matches) {
  for (const std::span<const FormatInfo> table : {all_formats(), {listed_only}}) {
    for (const FormatInfo& row : table) {
      if (matches(row)) return &row;
    }
  }
  return nullptr;
}

}  // namespace

std::span<const FormatInfo> all_formats() { return runnable; }

bool is_runnable(Format format) {
  return std::ranges::any_of(runnable, [&](const FormatInfo& row) { return row.format == format; });
}

bool is_cache_format(Format format) {
  return format == Format::F32 || format == Format::F16 || format == Format::Q8_0 ||
         format == Format::Q4_0;
}

const FormatInfo* find_format(uint32_t type_id) {
  return find_row([&](const FormatInfo& row) { return row.format == Format{type_id}; });
}

const FormatInfo* find_format(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  return find_row(
      [&](const FormatInfo& row) { return std::ranges::equal(row.name, name, same_letter); });
}

const FormatInfo& info(Format format) {
  const FormatInfo* row = find_format(uint32_t(format));
  assert(row != nullptr);
  return *row;
}

}  // namespace gannet
