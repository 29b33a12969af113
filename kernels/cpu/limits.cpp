#include "kernels/cpu/limits.h"

#include <algorithm>
#include <chrono>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/machine.h"
#include "kernels/platform/processor.h"
#include "kernels/platform/system.h"

namespace gannet {
namespace {

// The best rate of `work`, which returns how much it did, over the runs that fit in 0.4 seconds.
template <typename Work>
double best_rate(const Work& work) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (double spent = 0; spent < 0.4;) {
    const Clock::time_point start = Clock::now();
    const double amount = work();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::max(best, amount / seconds);
    spent += seconds;
  }
  return best;
}

double measure_reads(cpu::Machine& machine) {
  constexpr size_t part = size_t{1} << 20;
  // Well past any cache: a server's may have 300 MiB.
  const auto parts = int(std::clamp<size_t>(usable_memory_bytes() / 32 / part, 512, 4096));
  const std::shared_ptr<std::byte> data = allocate_pages(parts * part);
  machine.pool.for_each(parts, nullptr, [&](int i, int /*thread*/) {
    std::fill_n(data.get() + i * part, part, std::byte{1});
  });
  return best_rate([&] {
    machine.pool.for_each(parts, nullptr, [&](int i, int /*thread*/) {
      machine.kernels.read_memory(data.get() + i * part, part);
    });
    return double(parts * part);
  });
}

double measure_multiplies(cpu::Machine& machine) {
  constexpr int rounds = 100'000;
  const int tasks = 64 * machine.pool.size();
  const double operations = machine.kernels.multiply_registers(rounds);
  return best_rate([&] {
    machine.pool.for_each(tasks, nullptr,
                          [&](int, int) { machine.kernels.multiply_registers(rounds); });
    return tasks * operations;
  });
}

}  // namespace

CpuLimits measure_cpu_limits(const DeviceOptions& options) {
  cpu::Machine machine(cpu::choose_isa(options.cpu_isa).kernels, choose_threads(options.threads));
  return {measure_reads(machine), measure_multiplies(machine)};
}

}  // namespace gannet
