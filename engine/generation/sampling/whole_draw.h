#pragma once

#include <span>
#include <vector>

#include "engine/generation/sampling/noise.h"

namespace gannet {

// Draws from a whole vocabulary the token that top-p, min-p and then a temperature would give, with
// no list of candidates and no sorting. It runs the race first, and then asks whether top-p keeps
// the winner. If not, it keeps no less likely token either, and the race is run again without them.
class WholeDraw {
 public:
  struct Settings {
    float top_p = 1;
    float min_p = 0;
    float temperature = 1;  // Above 0.
  };

  // Throws as find_block_maxima() does.
  Token draw(std::span<const float> logits, const Settings& settings, const Noise& noise);

 private:
  std::vector<float> maxima_;
};

}  // namespace gannet
