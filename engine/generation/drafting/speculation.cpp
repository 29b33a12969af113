#include "engine/generation/drafting/speculation.h"

#include <algorithm>

namespace gannet {

void Speculation::start(const SamplerSettings& sampling) {
  for (const auto& drafter : drafters) drafter->start(sampling);
}

void Speculation::observe(std::span<const Token> text) {
  for (const auto& drafter : drafters) drafter->observe(text);
}

std::vector<Token> Speculation::draft(std::span<const Token> text, int place, int most,
                                      const std::atomic<bool>* cancel) {
  const DraftRequest request{text, place, std::min(most, most_drafts), costs, cancel};
  if (request.most < 1 || !costs.known()) return {};
  Drafter* best = nullptr;
  double best_rate = 0;
  for (const auto& drafter : drafters) {
    const double rate = drafter->promise(request);
    if (rate <= best_rate) continue;
    best = drafter.get();
    best_rate = rate;
  }
  return best != nullptr ? best->propose(request) : std::vector<Token>();
}

}  // namespace gannet
