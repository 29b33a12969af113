// Which device runs each part of a model. Devices are known by their places in a list.
#pragma once

#include <map>
#include <vector>

#include "engine/graph/blueprint.h"

namespace gannet {

struct Placement {
  int input = 0;            // Looks up the tokens.
  std::vector<int> layers;  // Empty for all on device 0.
  int output = 0;
  int expert_layers = 0;  // The routed experts of the first so many layers
  int experts = 0;        // are on this device.

  int device_of_layer(int layer) const;  // As Graph::layer_of() counts.
  std::vector<int> device_of_commands(const Graph& graph) const;
  // A draft head is with the output, and looks its tokens up where the model does.
  Placement of_head() const { return {input, {output}, output}; }
};

// How each matrix is used on each device that needs it, by its number and then the device.
using MatrixUses = std::map<std::pair<size_t, int>, Device::Use>;
MatrixUses matrix_uses(const Graph& graph, std::span<const int> device_of_command);

}  // namespace gannet
