#include "tests/kernels/exact_product_test.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tests/kernels/rig.h"

namespace gannet::test {
namespace {

struct Case {
  Format format;
  int rows;
  int columns;
  bool gated;
  std::vector<int> few_steps;  // For a software GPU, which takes long to build each size's kernels.
};

void product_is_exact(Rig& rig, const Case& c) {
  const Weight* weight = rig.weight(c.format, c.rows, c.columns);
  const Weight* up = rig.weight(c.format, c.rows, c.columns);
  const Norm norm = rig.norm(c.columns);
  const Vector bias = rig.vector(c.rows, -1, 1);
  const int width = c.columns + c.rows;  // A token's input, and then its residual.
  const std::vector<float> values = rig.random.values(size_t(small_step_rows) * width, -1, 1);
  int first_token = 0;
  const auto input = [&](int start, int count) {
    return rig.input(count, [&, start](int token, int column) {
      return values[size_t(first_token + token) * width + start + column];
    });
  };
  const auto make = [&]() -> Rig::Commands {
    const View x = input(0, c.columns), output = rig.output(c.rows);
    if (c.gated) return {GatedLinear{x, weight, up, Activation::Silu, output, norm}};
    return {Linear{x, {{weight, output, bias, input(c.columns, c.rows)}}, norm}};
  };

  std::vector<float> alone;
  Rig::Prepared single;
  rig.prepare(single, 1, {}, make);
  ASSERT_NE(single.plan, nullptr);
  for (const Segment segment{.rows = 1}; first_token < small_step_rows; ++first_token) {
    rig.step(single, {&segment, 1});
    std::ranges::copy(rig.last_output(), std::back_inserter(alone));
  }
  first_token = 0;
  std::vector<int> steps(most_drafts);
  std::iota(steps.begin(), steps.end(), 2);
  if (rig.device().info().kind == DeviceInfo::Kind::Software) steps = c.few_steps;
  for (const int tokens : steps) {
    rig.run({tokens}, make);
    EXPECT_TRUE(
        std::ranges::equal(rig.last_output(), std::span(alone).first(size_t(tokens) * c.rows)))
        << tokens << " tokens";
  }
}

}  // namespace

std::vector<DeviceTest> exact_product_tests() {
  using enum Format;
  // Rows so long pass through a GPU's shared memory a part at a time.
  std::vector<DeviceTest> tests = {
      on_a_rig("exact_linear_long_q4_0", product_is_exact,
               Case{Q4_0, 72, 32 * 275, false, {2, 11}}),
      on_a_rig("exact_linear_long_f16", product_is_exact, Case{F16, 24, 32 * 135, false, {7}}),
      on_a_rig("exact_gated_linear", product_is_exact, Case{Q6_K, 104, 256 * 9, true, {4, 16}})};
  for (const FormatInfo& row : all_formats()) {
    if (!is_runnable(row.format)) continue;
    tests.push_back(on_a_rig(fmt::format("exact_linear_{}", row.name), product_is_exact,
                             Case{row.format, 45, 768, false, {3}}));
  }
  return tests;
}

}  // namespace gannet::test
