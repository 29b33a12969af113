// One dispatch of a kernel: what commands are lowered to, and plans are recorded from.
#pragma once

#include <array>
#include <compare>
#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/device.h"

namespace gannet::gpu {

using Address = uint64_t;  // A back end's own; adding a number to one moves it by so many bytes.
using uint = uint32_t;

// Bytes on a GPU.
class Region : public Buffer {
 public:
  using Buffer::Buffer;
  virtual Address address() const = 0;
};

template <typename Struct>
inline constexpr int addresses_in = 0;

#define FIXED inline constexpr uint
#define ARGUMENTS(Name, addresses)                       \
  struct Name;                                           \
  template <>                                            \
  inline constexpr int addresses_in<Name> = (addresses); \
  struct Name
#include "kernels/gpu/source/arguments.inc"
#undef ARGUMENTS
#undef FIXED

enum Constant : uint32_t {
#define CONSTANT(id, name) name = (id),
#include "kernels/gpu/source/constants.inc"
#undef CONSTANT
};

using Constants = std::map<Constant, int64_t>;

struct Kernel {
  std::string name;  // NAME.VARIANT is source/NAME.kernel with the macro VARIANT defined.
  Constants constants;

  bool operator==(const Kernel&) const = default;
  bool operator<(const Kernel& other) const {
    return std::tie(name, constants) < std::tie(other.name, other.constants);
  }
};

// One of the structs of arguments.inc.
struct Arguments {
  static constexpr size_t most_bytes = 128;

  template <typename Struct>
  Arguments(const Struct& arguments) : size(sizeof arguments), address_count(addresses_in<Struct>) {
    static_assert(sizeof arguments <= most_bytes);
    std::memcpy(words.data(), &arguments, sizeof arguments);
  }

  std::array<Address, most_bytes / sizeof(Address)> words{};
  uint32_t size;      // In bytes.
  int address_count;  // How many leading words are buffer addresses.
};

using Grid = std::array<int, 3>;  // Of workgroups.

// Enough workgroups of `threads` for a FLAT_INDEX to reach `items`.
Grid flat_grid(size_t items, int threads);

struct Launch {
  Kernel kernel;
  Arguments arguments;
  Grid grid;
  bool waits = true;      // For the launches before it. If not, it may run beside the last.
  size_t command = 0;     // The one that it is part of.
  bool may_join = false;  // Another's grid, as its own y counts nothing but tiles of rows.
  bool streams = false;   // It is cut up for one workgroup to a core, which loads ahead.
};

struct Program {
  std::vector<Launch> launches;
  std::vector<size_t> submission_starts;  // Indices of launches.
  StepLimits limits;
  int rows = 0;                                  // Of a step, or 0 if no launch reads `step`.
  std::shared_ptr<Region> step;                  // See step_words.h.
  std::vector<std::shared_ptr<Buffer>> scratch;  // All else that the launches borrow.

  // The launches, in the runs that go to the GPU at a time.
  std::vector<std::span<const Launch>> submissions() const;
};

// 0 for what is absent.
Address address_of(const Buffer* buffer);
Address address_of(const View& view);

}  // namespace gannet::gpu
