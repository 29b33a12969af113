// Which of the system's processors share a core, a kind or a memory node. `root` is the top of the
// file system, and `allowed` has the numbers of the processors that count.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

namespace gannet {

using Processors = std::set<int>;

// The physical cores among them, leaving out efficiency cores if there are others.
int count_performance_cores(const std::filesystem::path& root, const Processors& allowed);

// Those of each memory node that has any.
std::vector<Processors> processors_by_node(const std::filesystem::path& root,
                                           const Processors& allowed);

}  // namespace gannet
