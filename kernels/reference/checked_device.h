// A device that runs plans on another, and then repeats each command on the reference.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "kernels/device.h"

namespace gannet {

// One output of a command, with its rows end to end.
struct Comparison {
  const Command& command;
  size_t index;  // In the plan.
  int position;  // Of the step's first row.
  int width;
  std::span<const float> actual;
  std::span<const float> expected;  // From the same inputs, and the reference's own past.
  double limit;                     // Of their relative error.
};

// |actual - expected| / |expected| in the L2 norm, and infinity if that is not a number.
class RelativeError {
 public:
  void add(std::span<const float> actual, std::span<const float> expected);
  double value() const;

 private:
  double difference_ = 0;  // Both are sums of squares.
  double size_ = 0;
};

double relative_error(std::span<const float> actual, std::span<const float> expected);

// The error that any kernel may have. Quantized ones round activations to 8 bits.
double error_limit(const Command& command);

// A plan runs whole on `tested`, just as it would unchecked, and its commands' inputs and outputs
// are read afterwards. So no command may write over what an earlier one read or wrote.
//
// With `allow_rounding`, an output that is over error_limit() is judged by the rounding of its
// input: the expected answer is the nearest of those that kernels' ways of rounding to 8 bits give,
// and the limit is twice as far as the rounding of floats then moves that answer.
std::unique_ptr<Device> open_checked_device(Device& tested,
                                            std::function<void(const Comparison&)> judge,
                                            bool allow_rounding = false);

}  // namespace gannet
