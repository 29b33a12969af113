// The instruction sets for which the kernels are compiled.
#pragma once

#include <span>
#include <string_view>

#include "kernels/cpu/kernels.h"

namespace gannet::cpu {

struct Isa {
  std::string_view name;
  bool usable;
  const Kernels& kernels;
};

std::span<const Isa> all_isas();  // The best first.
// The best usable one for an empty name. An unknown or unusable one is an error.
const Isa& choose_isa(std::string_view name);

}  // namespace gannet::cpu
