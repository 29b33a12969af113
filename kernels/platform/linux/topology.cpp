#include "kernels/platform/linux/topology.h"

#include <algorithm>
#include <fstream>
#include <map>

namespace gannet {
namespace {

namespace fs = std::filesystem;

// The file has a list such as "0-3,8". One that is absent lists nothing.
Processors read_list(const fs::path& path) {
  std::ifstream file(path);
  Processors listed;
  for (int first = 0; file >> first; file.ignore()) {
    int last = first;
    if (file.peek() == '-') file.ignore() >> last;
    while (first <= last) listed.insert(first++);
  }
  return listed;
}

Processors among(Processors listed, const Processors& allowed) {
  std::erase_if(listed, [&](int processor) { return !allowed.contains(processor); });
  return listed;
}

fs::path folder_of(const fs::path& root, int processor) {
  return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(processor));
}

// Intel lists its performance cores. On ARM each has a capacity, and an efficiency core's is under
// half of the greatest.
Processors performance_processors(const fs::path& root, const Processors& allowed) {
  Processors fast = among(read_list(root / "sys/devices/cpu_core/cpus"), allowed);
  if (!fast.empty()) return fast;
  std::map<int, int> capacities;
  int greatest = 0;
  for (const int processor : allowed) {
    std::ifstream(folder_of(root, processor) / "cpu_capacity") >> capacities[processor];
    greatest = std::max(greatest, capacities[processor]);
  }
  for (const auto& [processor, capacity] : capacities) {
    if (2 * capacity >= greatest) fast.insert(processor);
  }
  return fast;
}

}  // namespace

int count_performance_cores(const fs::path& root, const Processors& allowed) {
  Processors cores;  // Each by its first processor.
  for (const int processor : performance_processors(root, allowed)) {
    const Processors twins =
        read_list(folder_of(root, processor) / "topology/thread_siblings_list");
    cores.insert(twins.empty() ? processor : *twins.begin());
  }
  return int(cores.size());
}

std::vector<Processors> processors_by_node(const fs::path& root, const Processors& allowed) {
  const fs::path folder = root / "sys/devices/system/node";
  std::vector<Processors> nodes;
  for (const int node : read_list(folder / "online")) {
    Processors own =
        among(read_list(folder / ("node" + std::to_string(node)) / "cpulist"), allowed);
    if (!own.empty()) nodes.push_back(std::move(own));
  }
  return nodes;
}

}  // namespace gannet
