#include "kernels/reference/rounding.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <utility>

#include "kernels/prompt_rounding.h"
#include "kernels/reference/rows.h"

namespace gannet::reference {
namespace {

float size_of(float value) { return std::abs(value); }
float peak_of(Row values) { return size_of(std::ranges::max(values, {}, size_of)); }

void for_each_part(Row values, size_t length, const std::function<void(Row)>& body) {
  for (size_t first = 0; first < values.size(); first += length) {
    body(values.subspan(first, std::min(length, values.size() - first)));
  }
}

void round_to_bytes(Row run, float peak) {
  const float scale = peak / 127;
  for (float& value : run) value = scale == 0 ? 0 : scale * std::round(value / scale);
}

void round_as_prompt(Row slab) {
  const double total = std::transform_reduce(slab.begin(), slab.end(), 0.0, std::plus(), size_of);
  const auto count = double(std::ssize(slab) - std::ranges::count(slab, 0.0f));
  std::vector<std::pair<float*, float>> outliers;
  while (outliers.size() < OutlierRule::most) {
    float& largest = *std::ranges::max_element(slab, {}, size_of);
    if (size_of(largest) * count <= OutlierRule::ratio * total) break;
    outliers.emplace_back(&largest, std::exchange(largest, 0));
  }
  const float share = peak_of(slab) / most_scale_multiple;
  for_each_part(slab, 32, [&](Row run) {
    round_to_bytes(run, share == 0 ? 0 : share * std::ceil(peak_of(run) / share));
  });
  for (const auto& [place, value] : outliers) *place = value;
}

}  // namespace

Rows nudged(Rows x, uint32_t seed, float share, float step) {
  if (seed == 0) return x;
  std::mt19937 random(seed);
  for (float& value : x.values) {
    value += (random() % 2 == 0 ? 1.0f : -1.0f) * (share * std::abs(value) + step);
  }
  return x;
}

// A GPU may round both factors of a product to f16, each by up to 2^-11 of itself. What is rounded
// to 8 bits has only the errors of f32 before that.
Rows rounded(Rows x, const Rounding& rounding) {
  using enum Rounding::Bytes;
  x = nudged(std::move(x), rounding.seed, rounding.bytes == None ? 0x1p-10f : 0x1p-20f);
  for (int t = 0; t < x.count; ++t) {
    if (rounding.bytes == ByRun)
      for_each_part(x[t], 32, [](Row run) { round_to_bytes(run, peak_of(run)); });
    if (rounding.bytes == AsPrompt) for_each_part(x[t], OutlierRule::columns, round_as_prompt);
  }
  return x;
}

}  // namespace gannet::reference
