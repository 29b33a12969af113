// A model's inputs have a few values that are far larger than the rest. Rounded to 8 bits along
// with such an outlier, its neighbours would keep only two or three. So the CPU's gemm leaves
// outliers unrounded, and the reference can imitate that.
#pragma once

namespace gannet {

// Of each `columns` values, the outliers are the largest `most` of those that are over `ratio`
// times the mean size. Zeros do not count towards the mean.
struct OutlierRule {
  static constexpr int columns = 256;
  static constexpr int most = 4;
  // SmolLM2 then has one in about 500 values. At 20 it has a third as many, and half as much again
  // of the error.
  static constexpr float ratio = 12;
};

}  // namespace gannet
