#pragma once

#include <memory>

#include "kernels/device.h"

namespace gannet {

// Runs each command by its plain definition, and rounds nothing below f32 but what a cache holds.
// Slow, and the judge of all others.
std::unique_ptr<Device> open_reference_device();

}  // namespace gannet
