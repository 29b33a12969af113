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
  Device& output_device() const { return *devices_[device_of_command_.back()]; }
  const std::string& tensor_name(const Weight* weight) const { return names_.at(weight); }
  const Model* head() const { return head_.get(); }  // Null without a draft head.

 private:
  using Weights =
      std::map<std::pair<size_t, int>, std::unique_ptr<Weight>>;  // By MatrixUses' keys.

  Model(Blueprint::Head head, const Model& owner, const Placement& placement);
  StagedGraph load(const Blueprint& blueprint, const Placement& placement,
                   const LoadProgress& progress);
  StagedGraph bind(const Weights& weights);

  ModelInfo info_;
  Graph graph_;
  std::vector<Device*> devices_;
  std::vector<int> device_of_command_;
  Weights weights_;  // The head's too.
  std::map<const Weight*, std::string> names_;
  std::vector<std::unique_ptr<Buffer>> vectors_;
  std::map<const Buffer*, Device*> device_of_state_;
  StagedGraph stages_;
  std::unique_ptr<Model> head_;
};

}  // namespace gannet
