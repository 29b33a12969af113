// Picks each token's experts.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/cpu/plan.h"

namespace gannet::cpu {
namespace {

using Scores = std::array<float, Routing::max_experts>;

// Takes the first of the greatest, and leaves what is not a number in its place.
int take_best(float* merits, int count) {
  int best = 0;
  for (int i = 1; i < count; ++i) {
    if (merits[i] > merits[best] || (std::isnan(merits[best]) && !std::isnan(merits[i]))) best = i;
  }
  merits[best] = NAN;
  return best;
}

void keep_best_groups(const Routing& routing, float* merits, int count) {
  const int size = count / routing.groups;
  Scores totals;
  for (int group = 0; group < routing.groups; ++group) {
    float best = -INFINITY, second = -INFINITY;
    for (int e = group * size; e < (group + 1) * size; ++e) {
      second = std::max(second, std::min(best, merits[e]));
      best = std::max(best, merits[e]);
    }
    totals[group] = std::fmax(best + second, -INFINITY);
  }
  for (int i = 0; i < routing.groups_used; ++i) take_best(totals.data(), routing.groups);
  for (int e = 0; e < count; ++e) {
    if (!std::isnan(totals[e / size])) merits[e] = -INFINITY;
  }
}

void route(const Route& command, int token) {
  const Routing& routing = command.routing;
  const int count = command.logits.width;
  const float* logits = resolve(command.logits)[token];
  const float* bias = floats_of(routing.bias.buffer);
  const bool softmax = routing.score == Routing::Score::Softmax;
  const float peak = *std::max_element(logits, logits + count);
  Scores scores, merits;
  for (int e = 0; e < count; ++e) {
    scores[e] = softmax ? std::exp(logits[e] - peak) : 1 / (1 + std::exp(-logits[e]));
  }
  const float total = softmax ? std::accumulate(scores.data(), scores.data() + count, 0.0f) : 1;
  for (int e = 0; e < count; ++e) {
    scores[e] /= total;
    merits[e] = std::fmax(scores[e] + (bias != nullptr ? bias[e] : 0), -INFINITY);
  }
  if (routing.groups > 1) keep_best_groups(routing, merits.data(), count);

  const std::span weights(resolve(command.weights)[token], command.weights.width);
  float sum = 0;
  for (size_t slot = 0; slot < weights.size(); ++slot) {
    const int expert = take_best(merits.data(), count);
    resolve(command.experts)[token][slot] = float(expert);
    sum += weights[slot] = scores[expert];
  }
  const float factor = routing.factor / (routing.normalize ? std::max(sum, Route::least_sum) : 1);
  for (float& weight : weights) weight *= factor;
}

}  // namespace

void bind(CpuPlan& plan, const Route& command) {
  plan.add_pass("route", [=, &pool = plan.machine().pool](const Step& step) {
    pool.for_each(command.logits.rows, step.cancel, [&](int token, int) { route(command, token); });
  });
}

}  // namespace gannet::cpu
