#include "kernels/platform/linux/cgroup.h"

#include <algorithm>
#include <fstream>

#include "kernels/base/arithmetic.h"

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

std::optional<int> cgroup_processors(const std::filesystem::path& root) {
  return tightest_in_cgroup(root, folder_quota);
}

std::optional<size_t> cgroup_memory_bytes(const std::filesystem::path& root) {
  return tightest_in_cgroup(root, folder_memory);
}

}  // namespace gannet
