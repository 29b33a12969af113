// The values that the IQ and FP4 formats look up.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gannet {

inline constexpr int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                          1,    13,   25,  38,  53,  69,  89,  113};
// Twice the value of each 4-bit float.
inline constexpr int8_t fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

template <size_t Entries, size_t Width>
struct Codebook {
  alignas(64) uint8_t entries[Entries][Width];
};

extern const Codebook<2048, 8> iq1_s_codebook;  // Each value plus one. IQ1_M shares it.
extern const Codebook<256, 8> iq2_xxs_codebook;
extern const Codebook<512, 8> iq2_xs_codebook;
extern const Codebook<1024, 8> iq2_s_codebook;
extern const Codebook<256, 4> iq3_xxs_codebook;
extern const Codebook<512, 4> iq3_s_codebook;

}  // namespace gannet
