#pragma once

#include <span>
#include <vector>

#include "engine/generation/sampling/noise.h"

namespace gannet {

using FourLogits = float __attribute__((vector_size(16)));
// The same, anywhere in a row of floats.
using FourInRow = float __attribute__((vector_size(16), aligned(4), may_alias));

// The largest logit of each block of Noise::block_tokens. Most blocks then need no second look.
// Throws if a logit is NaN or plus infinity, or if all are minus infinity, which rules a token out.
void find_block_maxima(std::span<const float> logits, std::vector<float>& maxima);

}  // namespace gannet
