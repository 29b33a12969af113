#include "engine/execution/model.h"

#include "kernels/operands.h"

namespace gannet {

Model::Model(Blueprint blueprint, std::vector<Device*> devices, const Placement& placement,
             const LoadProgress& progress)
    : info_(std::move(blueprint.info)),
      graph_(std::move(blueprint.graph)),
      devices_(std::move(devices)),
      device_of_command_(placement.device_of_commands(graph_)),
      stages_(naming_file(info_.file, [&] { return load(blueprint, placement, progress); })) {
  if (blueprint.head)
    head_.reset(new Model(std::move(*blueprint.head), *this, placement.of_head()));
}

Model::Model(Blueprint::Head head, const Model& owner, const Placement& placement)
    : info_(std::move(head.info)),
      graph_(std::move(head.graph)),
      devices_(owner.devices_),
      device_of_command_(placement.device_of_commands(graph_)),
      stages_(naming_file(info_.file, [&] { return bind(owner.weights_); })) {}

StagedGraph Model::load(const Blueprint& blueprint, const Placement& placement,
                        const LoadProgress& progress) {
  MatrixUses uses = matrix_uses(graph_, device_of_command_);
  if (const auto& head = blueprint.head) {
    uses.merge(matrix_uses(head->graph, placement.of_head().device_of_commands(head->graph)));
  }
  const auto size_of = [&](size_t number) {
    const Weight& matrix = *blueprint.matrices[number];
    return double(matrix.rows) * matrix.columns * matrix.count;
  };
  double total = 0, done = 0;
  for (const auto& [key, use] : uses) total += size_of(key.first);
  for (const auto& [key, use] : uses) {
    weights_[key] = blueprint.matrices[key.first]->stored.upload(*devices_[key.second], use);
    done += size_of(key.first);
    if (progress) progress(done / total);
  }
  // Reading one tensor maps its neighbours' pages too.
  for (const auto& matrix : blueprint.matrices) matrix->stored.release();
  return bind(weights_);
}

// Gives the commands those weights, and their vectors on their devices.
StagedGraph Model::bind(const Weights& weights) {
  std::map<std::pair<const Buffer*, int>, Buffer*> sent;
  for (size_t i = 0; i < device_of_command_.size(); ++i) {
    Device& device = *devices_[device_of_command_[i]];
    const Operands all = operands(graph_.commands()[i]);
    for (const Weight** weight : all.weights) {
      const StoredMatrix& stored = Blueprint::stored(*weight);
      *weight = weights.at({stored.matrix.number, device_of_command_[i]}).get();
      names_[*weight] = stored.source->name;
    }
    for (Vector* vector : all.vectors) {
      Buffer*& copy = sent[{vector->buffer, device_of_command_[i]}];
      if (copy == nullptr) {
        const std::span values = static_cast<const Blueprint::Values*>(vector->buffer)->values;
        copy = vectors_.emplace_back(device.allocate(values.size_bytes(), Device::Reader::Device))
                   .get();
        device.write(*copy, 0, std::as_bytes(values));
      }
      vector->buffer = copy;
    }
    for (const Buffer* memory : all.memories()) {
      if (device_of_state_.try_emplace(memory, &device).first->second == &device) continue;
      fail("layer {} shares a cache with a layer on another device", graph_.layer_of(i));
    }
  }
  return {graph_, device_of_command_};
}

}  // namespace gannet
