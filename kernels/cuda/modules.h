// The kernels that have been built for a GPU, and their launching.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/cuda/context.h"

namespace gannet::cuda {

// Launches that may run side by side, and that one grid can hold. A stream runs one grid at a time,
// so each dispatch is built as one kernel.
using Dispatch = std::vector<gpu::Launch>;

std::vector<Dispatch> dispatches_of(std::span<const gpu::Launch> launches);

class Modules {
 public:
  explicit Modules(const Context& context) : context_(context) {}

  void prepare(std::span<const Dispatch> dispatches);  // Builds the kernels that are new.
  // With dependent launch each may start before the last has ended. The first never does, so all
  // may read at once what was sent before the call.
  void launch(std::span<const Dispatch> dispatches) const;

 private:
  struct Built {
    Owned<Module> module;
    Function entry = nullptr;
    unsigned shared_bytes = 0;
  };

  Built load(const std::string& image, const std::string& name) const;

  const Context& context_;
  std::map<std::vector<gpu::Kernel>, Built> built_;
};

}  // namespace gannet::cuda
