#include "engine/generation/sampling/block_maxima.h"

#include <algorithm>
#include <array>

#include "kernels/base/error.h"

namespace gannet {
namespace {

constexpr size_t block_tokens = Noise::block_tokens;

// Plus infinity if a logit is NaN.
float block_maximum(const float* block) {
  const auto* fours = reinterpret_cast<const FourInRow*>(block);
  FourLogits even = fours[0], odd = fours[1];
  FourLogits sum = {};  // NaN stays NaN in it, and minus infinity does not make one.
  for (size_t i = 0; i < block_tokens / 4; i += 2) {
    even = even > fours[i] ? even : fours[i];
    odd = odd > fours[i + 1] ? odd : fours[i + 1];
    sum += fours[i] + fours[i + 1];
  }
  if (std::isnan(sum[0] + sum[1] + sum[2] + sum[3])) return INFINITY;
  even = even > odd ? even : odd;
  return std::max({even[0], even[1], even[2], even[3]});
}

}  // namespace

void find_block_maxima(std::span<const float> logits, std::vector<float>& maxima) {
  maxima.clear();
  for (; logits.size() >= block_tokens; logits = logits.subspan(block_tokens)) {
    maxima.push_back(block_maximum(logits.data()));
  }
  if (!logits.empty()) {
    std::array<float, block_tokens> padded{};
    padded.fill(-INFINITY);
    std::ranges::copy(logits, padded.begin());
    maxima.push_back(block_maximum(padded.data()));
  }
  const float largest = std::ranges::max(maxima);
  if (largest == INFINITY) fail("the model gave a logit that is not finite");
  if (largest == -INFINITY) fail("every token is ruled out");
}

}  // namespace gannet
