#pragma once

#include <cstddef>
#include <span>

#include "kernels/formats/format.h"

namespace gannet::quantizing {

// The greatest magnitude that encode() takes for a format.
float largest_value(Format format);

// Floats and Q8_0 do not: they are simply rounded.
bool heeds_importance(Format format);

// Writes whole blocks, in any format that a FileType names. `importance` has a positive weight for
// each value's squared error, if the format heeds that.
void encode(Format format, std::span<const float> values, std::span<const float> importance,
            std::span<std::byte> blocks);

}  // namespace gannet::quantizing
