// What the processor and the operating system offer.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gannet {

#if defined(__x86_64__)
bool has_avx2();  // With FMA.
bool has_avx_vnni();
bool has_avx512();  // With BW, DQ and VL.
bool has_avx512_vnni();
#elif defined(__aarch64__)
bool has_dotprod();
bool has_i8mm();
#endif

std::string processor_name();
size_t physical_memory_bytes();
size_t usable_memory_bytes();  // That and swap, or the cgroup's limit if it is less.

// `requested`, or for 0 as many threads as affinity and the cgroup's quota allow.
int choose_threads(int requested);
// The tightest CPU quota of this process's cgroup and its parents, in processors, rounded up.
// `root` is the top of the file system.
std::optional<int> cgroup_processors(const std::filesystem::path& root);
std::optional<size_t> cgroup_memory_bytes(const std::filesystem::path& root);  // Likewise.

}  // namespace gannet
