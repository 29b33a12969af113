// The definitions that keep state from step to step. Each takes the rows of one segment.
#pragma once

#include "kernels/reference/rows.h"

namespace gannet::reference {

enum class Plane { Keys, Values };

void append(const Attention& c, Plane plane, const Rows& entries, const Segment& segment);
Rows attend(const Attention& c, Rows queries, const Segment& segment);
Rows convolve(Rows x, const Convolution& convolution, Activation activation,
              const Segment& segment);
Rows delta_rule(const GatedDelta& c, Rows qkv, const Segment& segment);

}  // namespace gannet::reference
