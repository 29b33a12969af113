#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

// Routing, expert products and their mixture.
std::vector<DeviceTest> expert_tests();

}  // namespace gannet::test
