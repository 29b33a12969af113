#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "kernels/device.h"

namespace gannet::benchmark {

// Of seven runs, after enough to raise a GPU's clocks, which fall while it waits for the compiler.
inline double median_seconds(Plan& plan, const Step& step) {
  const auto timed = [&] {
    const auto start = std::chrono::steady_clock::now();
    plan.run(step);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  for (double spent = 0; spent < 0.1;) spent += timed();
  std::array<double, 7> times{};
  std::ranges::generate(times, timed);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace gannet::benchmark
