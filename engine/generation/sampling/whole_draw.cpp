#include "engine/generation/sampling/whole_draw.h"

#include <algorithm>
#include <cfloat>

#include "engine/generation/sampling/block_maxima.h"

namespace gannet {
namespace {

constexpr int block_tokens = Noise::block_tokens;

// The tokens that are still in the race: those over `logit`, and of those at it, the ones before
// `end`.
struct Cutoff {
  float logit;
  Token end;

  bool keeps(Token token, float its_logit) const {
    return its_logit > logit || (its_logit == logit && token < end);
  }
};

Token race(std::span<const float> logits, std::span<const float> maxima, Cutoff cutoff,
           float temperature, const Noise& noise) {
  const auto best_block = int(std::ranges::max_element(maxima) - maxima.begin());
  const auto weight_of = [&](float logit) -> double {
    return std::exp((logit - maxima[best_block]) / temperature);
  };
  std::pair<double, Token> first{DBL_MAX, 0};
  for (int turn = 0; turn < int(maxima.size()); ++turn) {
    const int block = (best_block + turn) % int(maxima.size());  // An early leader rules out more.
    if (maxima[block] < cutoff.logit) continue;
    const double least_time = noise.least_time_in(block), most_weight = weight_of(maxima[block]);
    if (least_time > first.first * most_weight) continue;
    // No lower logit could win even with the block's least time. The 0.99 allows for rounding.
    const double least_logit =
        maxima[best_block] + temperature * std::log(0.99 * least_time / first.first);
    const Token end = std::min((block + 1) * block_tokens, int(logits.size()));
    for (Token token = block * block_tokens; token < end; ++token) {
      if (logits[token] < least_logit || !cutoff.keeps(token, logits[token])) continue;
      if (least_time + noise.least_delay_of(token) > first.first * most_weight) continue;
      first = std::min(first, {noise.time_of(token) / weight_of(logits[token]), token});
    }
  }
  return first.second;
}

using FourInts = int32_t __attribute__((vector_size(16)));

// These give e^x for x up to 0. Below -87 they stay at about 1e-38.
FourLogits in_powers_of_two(FourLogits x) {
  return (x > -87.0f ? x : FourLogits{} - 87.0f) * 1.44269504f;
}

// To a relative 3e-6.
FourLogits exponential(FourLogits x) {
  constexpr float to_integer = 0x1.8p23f + 127;  // A sum with it ends in the biased exponent.
  x = in_powers_of_two(x);
  const FourLogits shifted = x + to_integer, f = x - (shifted - to_integer);
  const FourLogits series =  // Taylor's, of 2^f.
      1 + f * (0.69314718f +
               f * (0.24022651f + f * (0.05550411f + f * (0.00961813f + f * 0.00133336f))));
  return series * FourLogits(FourInts(shifted) << 23);
}

// A float's bits are nearly its logarithm. The result is up to `roughness` times too large.
constexpr double roughness = 1.07;
FourLogits rough_exponential(FourLogits x) {
  return FourLogits(__builtin_convertvector((in_powers_of_two(x) + 127) * 0x1p23f, FourInts));
}

// The probability of all the tokens that are likelier than `winner`. Of two equals, the first is.
template <FourLogits (*Exponential)(FourLogits)>
double mass_before(std::span<const float> logits, float largest, Token winner) {
  const float own = logits[winner];
  double all = 0, likelier = 0;
  const auto add_one = [&](Token token) {
    const double weight = std::exp(logits[token] - largest);
    all += weight;
    if (Cutoff{own, winner}.keeps(token, logits[token])) likelier += weight;
  };
  for (Token start = 0; start < Token(logits.size()); start += block_tokens) {
    const Token end = std::min(start + block_tokens, Token(logits.size()));
    if (end - start < block_tokens || start / block_tokens == winner / block_tokens) {
      for (Token token = start; token < end; ++token) add_one(token);
      continue;
    }
    const float bar = start < winner ? std::nextafter(own, -INFINITY) : own;
    const auto* fours = reinterpret_cast<const FourInRow*>(&logits[start]);
    FourLogits sums{}, over{};
    for (int i = 0; i < block_tokens / 4; ++i) {
      const FourLogits weights = Exponential(fours[i] - largest);
      sums += weights;
      over += fours[i] > bar ? weights : FourLogits{};
    }
    all += sums[0] + sums[1] + sums[2] + sums[3];
    likelier += over[0] + over[1] + over[2] + over[3];
  }
  return likelier / all;
}

// The rough sums settle all but the winners near the edge.
bool top_p_keeps(std::span<const float> logits, float largest, Token winner, double top_p) {
  const double rough = mass_before<rough_exponential>(logits, largest, winner);
  const double odds = rough * (1 - top_p), edge = top_p * (1 - rough);
  if (odds * roughness < edge || odds > edge * roughness) return odds < edge;
  return mass_before<exponential>(logits, largest, winner) < top_p;
}

}  // namespace

Token WholeDraw::draw(std::span<const float> logits, const Settings& settings, const Noise& noise) {
  find_block_maxima(logits, maxima_);
  const auto best_block = std::ranges::max_element(maxima_);
  const float largest = *best_block;
  const auto from_best = logits.subspan((best_block - maxima_.begin()) * block_tokens);
  const auto likeliest = Token(&*std::ranges::find(from_best, largest) - logits.data());

  Cutoff cutoff{std::max(largest + std::log(settings.min_p), -FLT_MAX), Token(logits.size())};
  while (true) {
    const Token winner = race(logits, maxima_, cutoff, settings.temperature, noise);
    if (settings.top_p >= 1 || winner == likeliest) return winner;
    if (top_p_keeps(logits, largest, winner, settings.top_p)) return winner;
    cutoff = {logits[winner], winner};
  }
}

}  // namespace gannet
