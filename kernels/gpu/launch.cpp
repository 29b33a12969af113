#include "kernels/gpu/launch.h"

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/hardware.h"

namespace gannet::gpu {

Grid flat_grid(size_t items, int threads) {
  const auto groups = int(divide_up(items, threads));
  const int height = divide_up(groups, most_groups_an_axis);
  return {divide_up(groups, height), height, 1};
}

std::vector<std::span<const Launch>> Program::submissions() const {
  std::vector<std::span<const Launch>> runs;
  for (size_t i = 0; i < submission_starts.size(); ++i) {
    const size_t end =
        i + 1 < submission_starts.size() ? submission_starts[i + 1] : launches.size();
    runs.push_back(std::span(launches).first(end).subspan(submission_starts[i]));
  }
  return runs;
}

Address address_of(const Buffer* buffer) {
  return buffer == nullptr ? 0 : static_cast<const Region*>(buffer)->address();
}

Address address_of(const View& view) {
  return address_of(view.buffer) + view.offset * sizeof(float);
}

}  // namespace gannet::gpu
