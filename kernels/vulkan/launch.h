// One dispatch of a kernel: what commands are lowered to, and plans are recorded from.
#pragma once

#include <array>
#include <compare>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "kernels/vulkan/memory.h"

namespace gannet::vulkan {

using uint = uint32_t;
#include "kernels/vulkan/shaders/arguments.inc"

enum Constant : uint32_t {
#define CONSTANT(id, name) name = (id),
#include "kernels/vulkan/shaders/constants.inc"
#undef CONSTANT
};

using Constants = std::map<Constant, int64_t>;

struct Kernel {
  std::string shader;
  Constants constants;

  auto operator<=>(const Kernel&) const = default;
};

// A kernel's push constants.
struct Arguments {
  static constexpr size_t most_bytes = 128;

  template <typename Struct>
  Arguments(const Struct& arguments) : size(sizeof arguments) {
    static_assert(sizeof arguments <= most_bytes);
    std::memcpy(bytes.data(), &arguments, sizeof arguments);
  }

  std::array<std::byte, most_bytes> bytes{};
  uint32_t size;
};

struct Launch {
  Kernel kernel;
  Arguments arguments;
  std::array<int, 3> grid;
  bool waits = true;   // For the launches before it. If not, it may run beside the last.
  size_t command = 0;  // The one that it is part of.
};

struct Program {
  std::vector<Launch> launches;
  std::vector<double> flops;                     // Of each command, at most.
  int tokens = 0;                                // That the launches look up.
  std::shared_ptr<Region> step;                  // The position, then the tokens.
  std::vector<std::shared_ptr<Region>> scratch;  // All else that the launches borrow.
};

}  // namespace gannet::vulkan
