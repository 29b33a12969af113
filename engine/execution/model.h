#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/graph/stages.h"
#include "engine/placement/placement.h"

namespace gannet {

// Called after each matrix, with the share of them that is loaded. It may throw to give up.
using LoadProgress = std::function<void(double share)>;

// A graph with its weights on devices, which must outlive it. It does not need its file.
class Model {
 public:
  Model(Blueprint blueprint, std::vector<Device*> devices, const Placement& placement,
        const LoadProgress& progress = {});

  const ModelInfo& info() const { return info_; }
  const Graph& graph() const { return graph_; }
  const StagedGraph& stages() const { return stages_; }
  std::span<Device* const> devices() const { return devices_; }
  Device& device_of(const Placeholder& cache_or_state) const {
    return *device_of_state_.at(&cache_or_state);
  }

 private:
  StagedGraph load(const Blueprint& blueprint, const LoadProgress& progress);

  ModelInfo info_;
  Graph graph_;
  std::vector<Device*> devices_;
  std::vector<int> device_of_command_;
  std::map<std::pair<size_t, int>, std::unique_ptr<Weight>> weights_;  // By number and device.
  std::vector<std::unique_ptr<Buffer>> vectors_;
  std::map<const Buffer*, Device*> device_of_state_;
  StagedGraph stages_;
};

}  // namespace gannet
