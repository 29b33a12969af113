#pragma once

#include <span>
#include <string>

#include "app/bench/result.h"

namespace gannet::app {

// Draws the rate against the depth if that varies, else against the test's size if that does, else
// against the model's size. Prompts and generation get a panel each.
std::string plot_svg(std::span<const BenchResult> results);

}  // namespace gannet::app
