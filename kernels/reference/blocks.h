// The plain definition of each format, for the reference and for tools. Fast kernels have their
// own.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/formats/format.h"

namespace gannet {

// Decodes whole blocks of a runnable format, as many as fill `values`.
void dequantize(Format format, std::span<const std::byte> blocks, std::span<float> values);

// Rounds values to one of a KV cache's formats: F32, F16, Q8_0 or Q4_0. With m the first value of
// greatest magnitude in a block, and d in f32 until it is stored:
//   Q8_0: d = |m| / 127, and the code of x is round(x / d)
//   Q4_0: d = m / -8, and the code of x is min(15, floor(x / d + 8.5))
void quantize(Format format, std::span<const float> values, std::span<std::byte> blocks);

}  // namespace gannet
