#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/device.h"

namespace gannet {

// The random numbers for one place in a reply. They depend only on the seed, the place and the
// token, so a drafter that has the seed can draw with the same ones, and agree with the model more.
//
// A draw is a race. Each token gets a time, exponential with a mean of 1, which is divided by its
// weight. The first to finish wins with just its share of the weight. It is the same as taking the
// greatest logit plus Gumbel noise.
//
// The least of n such times is exponential with a mean of 1 / n, and each other exceeds it by a
// fresh one. Times are made in that way, a block at a time, so that a whole block can be ruled out.
class Noise {
 public:
  static constexpr int block_tokens = 256;

  Noise(uint64_t seed, int place) : key_(mix(mix(seed) + uint64_t(place))) {}

  double least_time_in(int block) const { return -std::log(uniform(~block)) / block_tokens; }
  double time_of(Token token) const {
    return least_time_in(token / block_tokens) - std::log(lateness(token));
  }
  // A lower bound of how far a token's time is over its block's least, with no logarithm.
  double least_delay_of(Token token) const { return 1 - lateness(token); }

  double chance() const { return uniform(INT32_MIN); }  // One more number, between 0 and 1.

 private:
  // SplitMix64's finalizer: each bit of `x` flips about half of the result's.
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  // Tokens have the indices from 0 up, and blocks those from -1 down.
  uint64_t bits(int index) const { return mix(key_ + uint64_t(index) * 0x9e3779b97f4a7c15); }
  double uniform(int index) const { return (double(bits(index) >> 12) + 0.5) * 0x1p-52; }

  // The bits that uniform() leaves over say which of a block's tokens is its first.
  double lateness(Token token) const {
    const bool is_first = int(bits(~(token / block_tokens)) % block_tokens) == token % block_tokens;
    return is_first ? 1 : uniform(token);
  }

  uint64_t key_;
};

}  // namespace gannet
