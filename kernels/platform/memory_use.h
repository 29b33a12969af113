#pragma once

#include <cstddef>

namespace gannet {

// The most memory that this process has had resident, since it started or since the last reset.
size_t peak_resident_bytes();
void reset_peak_resident_bytes();

}  // namespace gannet
