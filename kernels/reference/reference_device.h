#pragma once

#include <memory>

#include "kernels/device.h"

namespace gannet {

// Runs each command by its plain definition, summing in f64. Slow, and the judge of all others.
std::unique_ptr<Device> open_reference_device();

}  // namespace gannet
