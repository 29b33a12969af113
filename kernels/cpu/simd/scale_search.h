#pragma once

#include "kernels/formats/grid.h"

namespace gannet::cpu::GANNET_ISA {

// See Kernels::fit_blocks.
void fit_blocks(const Grid& grid, const float* values, const float* importance, int count,
                FittedBlock* blocks);

}  // namespace gannet::cpu::GANNET_ISA
