#pragma once

#include "kernels/devices.h"

namespace gannet {

// What the processor can do at best, with the threads and instruction set of the options.
struct CpuLimits {
  double bytes_per_second = 0;       // Read from main memory.
  double operations_per_second = 0;  // In 8-bit dot products: a multiply-add counts as two.
};

// Takes about a second, and 512 MiB while it runs.
CpuLimits measure_cpu_limits(const DeviceOptions& options);

}  // namespace gannet
