#pragma once

#include <vector>

#include "engine/files/convert/keys.h"
#include "engine/files/convert/tensors.h"

namespace gannet::convert {

// Plans each tensor that the config implies: one that is missing or of another shape is an error.
Sizes plan_architecture(const Config& config, TensorPlanner& tensors);

}  // namespace gannet::convert
