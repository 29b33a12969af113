// The whole source of one kernel for one set of constants, for back ends that compile at run time.
#pragma once

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "kernels/base/parallel.h"
#include "kernels/gpu/launch.h"

namespace gannet::gpu {

using SourceFiles = std::map<std::string, std::string>;

// The embedded files, by name. A benchmark or a test may add kernels of its own.
SourceFiles& source_files();

// `macros` are defined for the prelude, which is the name of a file.
std::string program_text(const Launch& launch, int subgroup, const std::vector<std::string>& macros,
                         const std::string& prelude);

// Calls `build` once for each kernel of the launches that `built` lacks, on up to `threads`
// threads.
template <typename Built, typename Build>
void build_missing(std::map<Kernel, Built>& built, std::span<const Launch> launches, Build build,
                   int threads = int(std::thread::hardware_concurrency())) {
  std::map<Built*, const Launch*> missing;
  for (const Launch& launch : launches) {
    Built& entry = built[launch.kernel];
    if (!entry) missing[&entry] = &launch;
  }
  const std::vector<std::pair<Built*, const Launch*>> list(missing.begin(), missing.end());
  run_in_parallel(int(list.size()), threads,
                  [&](int i) { *list[i].first = build(*list[i].second); });
}

}  // namespace gannet::gpu
