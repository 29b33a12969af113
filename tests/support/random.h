#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "kernels/memory.h"

namespace gannet::test {

// Gives the same values on every platform, as the standard's distributions do not.
class Random {
 public:
  explicit Random(uint32_t seed = 1) : bits_(seed) {}

  int below(int limit) { return int(bits_() % limit); }
  float between(float low, float high);
  std::vector<float> values(size_t count, float low, float high);
  // Any bits but a Q8_0 code of -128, which quantizers never write. The scales are such that a
  // product keeps roughly the size of its input.
  HostMatrix matrix(Format format, int rows, int columns, int count = 1);

 private:
  std::mt19937 bits_;
};

// Sets what scales a whole quantized block, as nearly as the format can, and the f16 after it that
// offsets the block, if there is one.
void set_scales(Format format, float scale, float offset, std::byte* block);

// A random F8_E4M3 matrix has every code, and so values of about 100. With this as its scale, its
// products keep the size of their input too.
float f8_scale(int columns);

}  // namespace gannet::test
