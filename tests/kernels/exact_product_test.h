#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

// A product gives each row of a small step the bits that it would get alone.
std::vector<DeviceTest> exact_product_tests();

}  // namespace gannet::test
