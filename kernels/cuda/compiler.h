// Builds kernels with NVRTC, NVIDIA's compiler library, which is installed with gannet and opened
// at run time. It needs no GPU.
#pragma once

#include <span>
#include <string>

#include "kernels/gpu/launch.h"

namespace gannet::cuda {

// What kernels are built for. A capability of 8.6 is 86.
struct Target {
  int capability = 0;
  bool is_the_gpus_own = true;  // If not, the result is PTX, which the driver takes further.
  bool has_dependent_launch = false;
};

// Each of these throws if the compiler is absent.
int compiler_version();                        // As the driver counts: 13010 for 13.1.
int nearest_known_capability(int capability);  // No later than it; 0 if the compiler has none.

// The launches share one grid, in which each has a run of y that starts at its FIRST_GROUP. The
// result has the function `entry`, which takes each one's arguments, and an array `shared_bytes`,
// which is one byte longer than the shared memory that they need.
std::string compile(std::span<const gpu::Launch> launches, const Target& target);

}  // namespace gannet::cuda
