#include "kernels/formats/format.h"

#include <algorithm>
#include <cassert>
#include <cctype>

namespace gannet {
namespace {

constexpr FormatInfo runnable[] = {
    {Format::F32, "f32", 1, 4},       {Format::F16, "f16", 1, 2},
    {Format::BF16, "bf16", 1, 2},     {Format::Q4_0, "q4_0", 32, 18},
    {Format::Q4_1, "q4_1", 32, 20},   {Format::Q5_0, "q5_0", 32, 22},
    {Format::Q5_1, "q5_1", 32, 24},   {Format::Q8_0, "q8_0", 32, 34},
    {Format::Q4_K, "q4_K", 256, 144}, {Format::Q5_K, "q5_K", 256, 176},
    {Format::Q6_K, "q6_K", 256, 210},
};

constexpr FormatInfo listed_only[] = {
    {Format{9}, "q8_1", 32, 36},      {Format{10}, "q2_K", 256, 84},
    {Format{11}, "q3_K", 256, 110},   {Format{15}, "q8_K", 256, 292},
    {Format{16}, "iq2_xxs", 256, 66}, {Format{17}, "iq2_xs", 256, 74},
    {Format{18}, "iq3_xxs", 256, 98}, {Format{19}, "iq1_s", 256, 50},
    {Format{20}, "iq4_nl", 32, 18},   {Format{21}, "iq3_s", 256, 110},
    {Format{22}, "iq2_s", 256, 82},   {Format{23}, "iq4_xs", 256, 136},
    {Format{24}, "i8", 1, 1},         {Format{25}, "i16", 1, 2},
    {Format{26}, "i32", 1, 4},        {Format{27}, "i64", 1, 8},
    {Format{28}, "f64", 1, 8},        {Format{29}, "iq1_m", 256, 56},
    {Format{34}, "tq1_0", 256, 54},   {Format{35}, "tq2_0", 256, 66},
    {Format{39}, "mxfp4", 32, 17},    {Format{40}, "nvfp4", 64, 36},
    {Format{41}, "q1_0", 128, 18},    {Format{42}, "q2_0", 64, 18},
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
