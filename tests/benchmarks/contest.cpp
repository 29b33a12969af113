#include "tests/benchmarks/contest.h"

#include "kernels/base/error.h"
#include "kernels/gpu/lowering.h"
#include "kernels/reference/checked_device.h"
#include "tests/benchmarks/timing.h"

namespace gannet::benchmark {

Buffer* Contest::holding(std::span<const std::byte> bytes) {
  buffers_.push_back(device_.allocate(bytes.size(), Device::Reader::Device));
  device_.write(*buffers_.back(), 0, bytes);
  return buffers_.back().get();
}

Buffer* Contest::floats(size_t count) {
  const std::vector<float> values = random_.values(count, -1, 1);
  return holding(std::as_bytes(std::span(values)));
}

gpu::Program Contest::lowered(const Command& command) {
  return gpu::Lowering::lower({&command, 1}, {}, device_);
}

double Contest::time(gpu::Program program, int repeats) {
  const std::vector<gpu::Launch> once = program.launches;
  for (int i = 1; i < repeats; ++i) std::ranges::copy(once, std::back_inserter(program.launches));
  program.submission_starts = {0};
  const Token token = 1;
  const Segment segment{.rows = 1};
  return median_seconds(*device_.record(std::move(program)), {{&token, 1}, {&segment, 1}}) /
         repeats;
}

std::vector<double> Contest::race(const std::string& name, const std::vector<gpu::Program>& forms,
                                  Buffer& output, int repeats) {
  std::vector<double> seconds;
  std::vector<float> first;
  std::vector<float> result(output.bytes() / sizeof(float));
  for (const gpu::Program& form : forms) {
    device_.clear(output, 0, output.bytes());
    seconds.push_back(time(form, repeats));
    device_.read(output, 0, std::as_writable_bytes(std::span(result)));
    if (first.empty()) first = result;
    const double error = relative_error(result, first);
    if (!(error < 2e-2)) fail("{}: the forms differ by {:.1e}", name, error);
  }
  return seconds;
}

}  // namespace gannet::benchmark
