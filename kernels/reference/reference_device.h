#pragma once

#include <memory>

#include "kernels/device.h"

namespace gannet {

// Runs each command by its plain definition, and rounds nothing below f32 but what a cache holds.
// Slow, and the judge of all others.
// With a seed, it errs as floats' rounding may: see reference::Rounding.
std::unique_ptr<Device> open_reference_device(uint32_t rounding_seed = 0);

}  // namespace gannet
