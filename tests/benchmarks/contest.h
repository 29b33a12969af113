#pragma once

#include "kernels/gpu/gpu_device.h"
#include "tests/support/random.h"

namespace gannet::benchmark {

// Times forms of one computation against each other.
class Contest {
 public:
  explicit Contest(gpu::GpuDevice& device) : device_(device) {}

 protected:
  Buffer* holding(std::span<const std::byte> bytes);
  Buffer* floats(size_t count);  // Random ones.
  gpu::Program lowered(const Command& command);

  // Seconds for one run among `repeats` in a row, as a model would make them.
  double time(gpu::Program program, int repeats);
  // The time of each form. Throws unless all leave the same in `output`.
  std::vector<double> race(const std::string& name, const std::vector<gpu::Program>& forms,
                           Buffer& output, int repeats);

  gpu::GpuDevice& device_;
  test::Random random_;

 private:
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

}  // namespace gannet::benchmark
