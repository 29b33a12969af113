// Joins a graph's commands where the device supports the result. Views still name placeholders, so
// each has one writer.
#pragma once

#include <functional>
#include <vector>

#include "kernels/command.h"

namespace gannet {

using Supports = std::function<bool(const Command&)>;

// Attention, convolutions and the delta rule each take in all their norms and gates, or none.
void fuse_mixers(std::vector<Command>& commands, const Supports& supports);

// Products take in biases, residuals, gates and norms, and those of one input join. The norms and
// mixtures that are left take in residuals.
void fuse_products(std::vector<Command>& commands, const Supports& supports);

}  // namespace gannet
