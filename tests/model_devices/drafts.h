#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

// That small steps, shared steps and taking back drafts change no bit, for each family and format.
void add_speculation_tests(std::vector<DeviceTest>& tests);

}  // namespace gannet::test
