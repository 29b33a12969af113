#pragma once

#include "kernels/gpu/launch.h"
#include "kernels/gpu/weight_layout.h"

namespace gannet::gpu {

// A matrix on a GPU: one band of rows, or more if it is larger than the largest buffer.
struct PackedWeight : Weight {
  struct Band {
    int first_row = 0;  // A multiple of layout_tile_rows.
    int rows = 0;
    std::unique_ptr<Region> region;
  };

  explicit PackedWeight(const HostMatrix& matrix) : Weight(matrix), layout(format, columns) {}

  Constants constants() const {
    return {{FORMAT, int(format)},           {COLUMNS, columns},
            {HIGH_BYTES, layout.high_bytes}, {HIGH_AT, layout.high_at},
            {SCALES_AT, layout.scales_at},   {EXTRA_AT, layout.extra_at},
            {TILE_BYTES, layout.tile_bytes}};
  }

  WeightLayout layout;
  std::vector<Band> bands;
};

inline const PackedWeight& packed(const Weight* weight) {
  return *static_cast<const PackedWeight*>(weight);
}

}  // namespace gannet::gpu
