#pragma once

#include "kernels/gpu/launch.h"
#include "kernels/gpu/weight_layout.h"

namespace gannet::gpu {

// A matrix or a stack on a GPU: one band, or more if it is larger than the largest buffer. A band
// is whole matrices, or some rows of one.
struct PackedWeight : Weight {
  struct Band {
    int first_row = 0;  // A multiple of layout_tile_rows.
    int rows = 0;
    int first_matrix = 0;
    int matrices = 0;
    std::unique_ptr<Region> region;
  };

  explicit PackedWeight(const HostMatrix& matrix)
      : Weight(matrix), layout(format, columns, count) {}

  Constants constants() const {
    return {{FORMAT, int(format)},
            {COLUMNS, columns},
            {HIGH_BYTES, layout.high_bytes},
            {HIGH_AT, layout.high_at},
            {SCALES_AT, layout.scales_at},
            {EXTRA_AT, layout.extra_at},
            {TILE_BYTES, layout.tile_bytes},
            {LOW_BYTES, layout.low_bytes},
            {SCALE_BYTES, layout.scale_bytes},
            {EXTRA_BYTES, layout.extra_bytes},
            {UNIT_SCALES, layout.unit_scales},
            {ROW_SHUFFLE, layout.row_shuffle},
            {CODEBOOK_BYTES, layout.codebook.size()},
            {TILES_AT, layout.header_bytes}};
  }

  WeightLayout layout;
  std::vector<Band> bands;
};

inline const PackedWeight& packed(const Weight* weight) {
  return *static_cast<const PackedWeight*>(weight);
}

}  // namespace gannet::gpu
