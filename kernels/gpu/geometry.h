// How each kernel's work is cut up on a given GPU. The kernels say what the parts mean.
#pragma once

#include <optional>
#include <vector>

#include "kernels/command.h"
#include "kernels/gpu/hardware.h"

namespace gannet::gpu {

// Products of one input, all in one format.
struct ProductShape {
  Format format = Format::F32;
  int columns = 0;
  std::vector<int> rows;  // Of each product.
  bool gated = false;     // The one product has two weights.
  int tokens = 0;
  int slots = 0;     // Of each token, in an expert product,
  int matrices = 1;  // which has so many.

  // The workgroups that cover the products, with `tile_rows` weight rows each.
  int row_tiles(int tile_rows) const;
};

struct GemvGeometry {
  int threads = 0;
  int tile_rows = 0;
  int tile_tokens = 0;
  int chunk_units = 0;
  int prepared_vectors = 0;  // 0 if the input is prepared beforehand.
};

// Nothing if the tokens are too many for gemv.
std::optional<GemvGeometry> gemv_geometry(const Hardware& hardware, const ProductShape& shape);

struct GemmGeometry {
  enum class Inner { Matrices, Bytes, Halves };
  Inner inner = Inner::Halves;
  int tile_rows = 0;
  int tile_tokens = 0;
  int tile_depth = 0;
  int part_rows = 0;
  int part_tokens = 0;
  int splits = 0;
  int threads = 0;
  int shared_vectors = 0;
};

GemmGeometry gemm_geometry(const Hardware& hardware, const ProductShape& shape);

bool suits_flash(const Hardware& hardware, const Attention& attention);

struct AttendGeometry {
  int threads = 0;
  int lanes = 0;
  int tile_heads = 0;
  int tile_positions = 0;
  int splits = 0;
};

AttendGeometry attend_geometry(const Hardware& hardware, const Attention& attention);

struct FlashGeometry {
  int threads = 0;
  int lanes = 0;  // Without matrix units.
  int tile_rows = 0;
  int part_rows = 0;
  int part_pieces = 0;  // Of the values, that one workgroup makes.
  int splits = 1;       // With matrix units, the subgroups that share out the columns of a query.
  int tile_positions = 0;
  int shared_vectors = 0;
};

FlashGeometry flash_geometry(const Hardware& hardware, const Attention& attention);

struct DeltaGeometry {
  int lanes = 0;
  int tile_rows = 0;
  int part_rows = 0;
  int tile_tokens = 0;

  int teams() const { return tile_rows / part_rows; }
};

DeltaGeometry delta_geometry(const Hardware& hardware, const GatedDelta& delta);

}  // namespace gannet::gpu
