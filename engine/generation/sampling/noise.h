#pragma once

#include <cstdint>

#include "kernels/device.h"

namespace gannet {

// The random numbers for one place in a reply. They depend only on the seed, the place and the
// token, so a drafter that has the seed can draw with the same ones, and agree with the model more
// often.
class Noise {
 public:
  Noise(uint64_t seed, int place) : key_(mix(mix(seed) + uint64_t(place))) {}

  // Uniform, and never 0 or 1.
  double of(Token token) const {
    return (double(mix(key_ + uint64_t(token) * 0x9e3779b97f4a7c15) >> 12) + 0.5) * 0x1p-52;
  }
  double of_no_token() const { return of(-1); }

 private:
  // SplitMix64's finalizer: each bit of `x` flips about half of the result's.
  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t key_;
};

}  // namespace gannet
