// Copies between arrays of four axes, with any strides and element types.
#pragma once

#include "kernels/gpu/launch.h"

namespace gannet::gpu {

using Axes = std::array<uint, 4>;  // The innermost first.

struct StridedArray {
  Address address = 0;
  uint type = TYPE_F32;
  Axes extents = {1, 1, 1, 1};
  Axes strides = {1, 0, 0, 0};  // In elements.
};

// The extents are equal. A float becomes an integer by dropping its fraction.
Launch copy_launch(const StridedArray& from, const StridedArray& to);

// The sources have one type. Their extents are those of `to`, except that along `axis` they add up.
Launch concat_launch(const StridedArray& first, const StridedArray& second, int axis,
                     const StridedArray& to);

}  // namespace gannet::gpu
