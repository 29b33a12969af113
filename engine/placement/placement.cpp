#include "engine/placement/placement.h"

#include "kernels/operands.h"

namespace gannet {

int Placement::device_of_layer(int layer) const {
  return layer < 0 ? input : size_t(layer) < layers.size() ? layers[layer] : output;
}

std::vector<int> Placement::device_of_commands(const Graph& graph) const {
  std::vector<int> devices;
  bool among_experts = false;  // From a routed product up to its mixture. A shared expert has none.
  for (const Command& command : graph.commands()) {
    const auto* product = std::get_if<ExpertLinear>(&command);
    if (product != nullptr && product->experts) among_experts = true;
    const int layer = graph.layer_of(devices.size());
    devices.push_back(among_experts && layer < expert_layers ? experts : device_of_layer(layer));
    if (std::holds_alternative<Mix>(command)) among_experts = false;
  }
  return devices;
}

MatrixUses matrix_uses(const Graph& graph, std::span<const int> device_of_command) {
  using enum Device::Use;
  MatrixUses uses;
  for (size_t i = 0; i < device_of_command.size(); ++i) {
    Command command = graph.commands()[i];
    const Device::Use use = std::holds_alternative<GetRows>(command) ? Lookup : Product;
    for (const Weight** weight : operands(command).weights) {
      Device::Use& known =
          uses.try_emplace({Blueprint::stored(*weight).matrix.number, device_of_command[i]}, use)
              .first->second;
      if (known != use) known = Both;
    }
  }
  return uses;
}

}  // namespace gannet
