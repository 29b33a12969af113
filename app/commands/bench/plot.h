#pragma once

#include <span>
#include <string>

#include "app/commands/bench/result.h"
#include "engine/files/atomic_file.h"

namespace gannet::app {

// Drawing programs quote otherwise, so their files are safe too.
inline constexpr FileKind plot_file{"one of gannet's plots",
                                    "<svg xmlns='http://www.w3.org/2000/svg' width='"};

// Draws the rate against the depth if that varies, else against the test's size if that does, else
// against the model's size. Prompts and generation get a panel each.
std::string plot_svg(std::span<const BenchResult> results);

}  // namespace gannet::app
