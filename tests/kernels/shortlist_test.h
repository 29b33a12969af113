#pragma once

#include "tests/support/devices.h"

namespace gannet::test {

void shortlist(Device& device);

}  // namespace gannet::test
