// How the CPU's gemm rounds its input to 8 bits, for it and for the reference that imitates it.
#pragma once

namespace gannet {

// A model's inputs have a few values that are far larger than the rest. Rounded along with such an
// outlier, its neighbours would keep only two or three bits, so outliers are left as they are.
//
// Of each `columns` values, the outliers are the largest `most` of those that are over `ratio`
// times the mean size. Zeros do not count towards the mean.
struct OutlierRule {
  static constexpr int columns = 256;
  static constexpr int most = 4;
  // SmolLM2 then has one in about 500 values. At 20 it has a third as many, and half as much again
  // of the error.
  static constexpr float ratio = 12;
};

// The rest have a scale for each run of 32. The scales of those `columns` are multiples of one
// unit, from 1 to this, so gemm can multiply the weights' scales by each beforehand. With 8 the
// error is a tenth less, and a prompt of 24 tokens 4% slower, on a Zen 5.
constexpr int most_scale_multiple = 4;

}  // namespace gannet
