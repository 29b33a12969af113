// What the processor and the operating system offer.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/cpu/kernels.h"

namespace gannet::cpu {

struct Isa {
  std::string_view name;
  bool usable;
  const Kernels& kernels;
};

std::span<const Isa> all_isas();  // The best first.
// The best usable one for an empty name. An unknown or unusable one is an error.
const Isa& choose_isa(std::string_view name);

std::string processor_name();
size_t physical_memory_bytes();
size_t usable_memory_bytes();  // That and swap, or the cgroup's limit if it is less.

// `requested`, or for 0 as many threads as affinity and the cgroup's quota allow.
int choose_threads(int requested);
// The tightest CPU quota of this process's cgroup and its parents, in processors, rounded up.
// `root` is the top of the file system.
std::optional<int> cgroup_processors(const std::filesystem::path& root);
std::optional<size_t> cgroup_memory_bytes(const std::filesystem::path& root);  // Likewise.

}  // namespace gannet::cpu
