#pragma once

#include "engine/graph/blueprint.h"

namespace gannet {

// Layers with the shapes and formats of a Q4_K_M Llama, and made-up weights, for trying a device
// when no model is at hand. Only its graph and what that points to are filled in.
Blueprint sample_blueprint(int width = 4096);

}  // namespace gannet
