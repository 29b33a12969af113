// The limits that a container or a service manager puts on this process.
#pragma once

#include <filesystem>
#include <optional>

namespace gannet {

// The tightest CPU quota of this process's cgroup and its parents, in processors, rounded up.
// `root` is the top of the file system.
std::optional<int> cgroup_processors(const std::filesystem::path& root);
std::optional<size_t> cgroup_memory_bytes(const std::filesystem::path& root);  // Likewise.

}  // namespace gannet
