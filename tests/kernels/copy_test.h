#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

// The GPUs' strided copy and concatenation.
std::vector<DeviceTest> copy_tests();

}  // namespace gannet::test
