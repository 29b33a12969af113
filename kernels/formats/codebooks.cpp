#include "kernels/formats/codebooks.h"

#include <array>

namespace gannet {
namespace {

// An entry is spelled as a digit for each of its values, which picks a level, and then a space.
template <size_t Entries, size_t Width>
constexpr Codebook<Entries, Width> spell(std::array<uint8_t, 8> levels,
                                         const char (&text)[Entries * (Width + 1) + 1]) {
  Codebook<Entries, Width> book{};
  for (size_t entry = 0; entry < Entries; ++entry) {
    for (size_t i = 0; i < Width; ++i) {
      book.entries[entry][i] = levels[text[entry * (Width + 1) + i] - '0'];
    }
  }
  return book;
}

}  // namespace

#include "kernels/formats/codebooks.inc"

}  // namespace gannet
