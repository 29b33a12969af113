#include "kernels/platform/processor.h"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <fstream>
#include <thread>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"

namespace gannet {

namespace {

// Version 2 has both numbers in one file, and version 1 a file for each. "max" and -1 are no limit.
std::optional<int> folder_quota(const std::filesystem::path& folder) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return int(divide_up(quota, period));
}

std::optional<size_t> folder_memory(const std::filesystem::path& folder) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (size_t bytes = 0; std::ifstream(folder / name) >> bytes) return bytes;
  }
  return std::nullopt;
}

template <typename T>
std::optional<T> tightest_in_cgroup(const std::filesystem::path& root,
                                    std::optional<T> (*limit_of)(const std::filesystem::path&)) {
  std::optional<T> tightest;
  std::ifstream file(root / "proc/self/cgroup");
  // A line is ID:CONTROLLERS:PATH. Version 2 names no controllers, and is mounted at the top.
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
      folder /= part.relative_path();
      const std::optional<T> limit = limit_of(folder);
      if (limit) tightest = std::min(*limit, tightest.value_or(*limit));
    }
  }
  return tightest;
}

}  // namespace

#if defined(__x86_64__)
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

bool has_avx512() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#elif defined(__aarch64__)
bool has_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_i8mm() { return has_dotprod() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
#endif

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unnamed processor";
}

size_t physical_memory_bytes() { return size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

size_t usable_memory_bytes() {
  struct sysinfo system {};
  sysinfo(&system);
  const size_t all = physical_memory_bytes() + system.totalswap * system.mem_unit;
  return std::min(all, cgroup_memory_bytes("/").value_or(all));
}

std::optional<int> cgroup_processors(const std::filesystem::path& root) {
  return tightest_in_cgroup(root, folder_quota);
}

std::optional<size_t> cgroup_memory_bytes(const std::filesystem::path& root) {
  return tightest_in_cgroup(root, folder_memory);
}

int choose_threads(int requested) {
  constexpr int most_threads = 1024;
  if (requested < 0 || requested > most_threads) {
    fail("cannot run {} threads (the most is {})", requested, most_threads);
  }
  if (requested > 0) return requested;
  cpu_set_t allowed;
  const int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                             ? CPU_COUNT(&allowed)
                             : int(std::thread::hardware_concurrency());
  return std::clamp(cgroup_processors("/").value_or(processors), 1, std::max(processors, 1));
}

}  // namespace gannet
