#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

// Steps of several sequences, with page tables, drafts and their replay.
std::vector<DeviceTest> segment_tests();

}  // namespace gannet::test
