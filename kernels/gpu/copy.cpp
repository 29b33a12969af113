#include "kernels/gpu/copy.h"

#include <algorithm>

#include "kernels/base/error.h"
#include "kernels/gpu/hardware.h"

namespace gannet::gpu {

Launch copy_launch(const StridedArray& from, const StridedArray& to) {
  return concat_launch(from, from, 0, to);
}

Launch concat_launch(const StridedArray& first, const StridedArray& second, int axis,
                     const StridedArray& to) {
  CopyArguments arguments{.first = first.address,
                          .second = second.address,
                          .result = to.address,
                          .boundary = first.extents.at(axis)};
  std::ranges::copy(to.extents, arguments.extents);
  std::ranges::copy(first.strides, arguments.first_strides);
  std::ranges::copy(second.strides, arguments.second_strides);
  std::ranges::copy(to.strides, arguments.result_strides);
  size_t elements = 1;
  for (const uint extent : to.extents) elements *= extent;
  if (elements > INT32_MAX) fail("{} elements are too many for one copy on a GPU", elements);
  return {
      {"copy",
       {{THREADS, least_threads}, {SOURCE_TYPE, first.type}, {RESULT_TYPE, to.type}, {AXIS, axis}}},
      arguments,
      flat_grid(elements, least_threads)};
}

}  // namespace gannet::gpu
