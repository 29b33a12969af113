// How each kernel's work is cut up on a given GPU. The kernels say what the parts mean.
#pragma once

#include <optional>
#include <vector>

#include "kernels/device.h"
#include "kernels/gpu/hardware.h"

namespace gannet::gpu {

// Products of one input, all in one format.
struct ProductShape {
  Format format = Format::F32;
  int columns = 0;
  std::vector<int> rows;  // Of each product.
  bool gated = false;     // The one product has two weights.
  int tokens = 0;
  int slots = 0;                 // Of each token, in an expert product,
  int matrices = 1;              // which has so many.
  std::vector<int> rows_beside;  // Of each product in other formats, which runs at the same time.

  // The workgroups that cover the products, with `tile_rows` weight rows each.
  int row_tiles(int tile_rows) const;
  // The fewest, in steps of `row_step`, with which `cores` need no more turns than with `most`.
  int even_tile_rows(int most, int row_step, int cores) const;
  ProductShape with_those_beside() const;
};

// The order in which a row's terms are added up: see source/gemv.inc. The tokens have no say in it.
struct SumOrder {
  int chunk_units = 0;
  int lanes = 0;
};

struct GemvGeometry {
  SumOrder order;
  bool prepares_input = false;
  int threads = 0;
  int tile_rows = 0;
  int shared_vectors = 0;
  int table_copies = 0;  // Of a codebook, in the shared memory of gemv.kernel.
  // For multi_gemv.kernel, and otherwise zeros.
  int tile_tokens = 0;
  int part_rows = 0;
  int pass_rounds = 0;
  // For streamed_gemv.kernel, which also has `tile_tokens`.
  int ring_slots = 0;
  int groups_a_core = 0;
};

// Nothing if the tokens are too many for gemv.
std::optional<GemvGeometry> gemv_geometry(const Hardware& hardware, const ProductShape& shape,
                                          bool is_exact);
// This and the two for warpgroups give nothing if their kernel does not suit the GPU or the shape.
std::optional<GemvGeometry> streamed_gemv_geometry(const Hardware& hardware,
                                                   const ProductShape& shape);

struct GemmGeometry {
  enum class Inner { Warpgroups, Matrices, Bytes, Halves };
  Inner inner = Inner::Halves;
  int tile_rows = 0;
  int tile_tokens = 0;
  int tile_depth = 0;
  int part_rows = 0;
  int part_tokens = 0;
  int splits = 0;
  int threads = 0;
  int shared_vectors = 0;
  int ring_slots = 0;  // These two are for warpgroups.
  int groups_a_core = 0;
};

GemmGeometry gemm_geometry(const Hardware& hardware, const ProductShape& shape);
std::optional<GemmGeometry> warpgroup_gemm_geometry(const Hardware& hardware,
                                                    const ProductShape& shape);

// How many workgroups share out a query's positions in flash attention, or 0 if attend.kernel suits
// it better. Among small steps the rows have no say in this, or in anything that affects their
// bits.
int flash_splits(const Hardware& hardware, const Attention& attention, const StepLimits& limits);

struct AttendGeometry {
  int threads = 0;
  int lanes = 0;
  int tile_heads = 0;
  int tile_positions = 0;
  int splits = 0;
  int new_tokens =
      0;  // Whose keys and values a workgroup has room to make; 0 if it does not append.
};

AttendGeometry attend_geometry(const Hardware& hardware, const Attention& attention,
                               const StepLimits& limits);

struct FlashGeometry {
  int threads = 0;
  int lanes = 0;  // Without matrix units.
  int tile_rows = 0;
  int part_rows = 0;
  int part_pieces = 0;  // Of the values, that one workgroup makes.
  int head_slices = 1;  // With matrix units, the subgroups that share out the columns of a query.
  int tile_positions = 0;
  int shared_vectors = 0;
  int ring_slots = 0;  // Only warpgroup_flash.kernel has any.
};

FlashGeometry flash_geometry(const Hardware& hardware, const Attention& attention, bool has_splits);
std::optional<FlashGeometry> warpgroup_flash_geometry(const Hardware& hardware,
                                                      const Attention& attention, bool has_splits);

struct DeltaGeometry {
  int lanes = 0;
  int tile_rows = 0;
  int part_rows = 0;
  int tile_tokens = 0;
  int tiles = 0;           // Of tokens, if workgroups have whole heads, and otherwise 0.
  int shared_vectors = 0;  // For the tokens' inputs, or some entries of the log.

  int teams() const { return tile_rows / part_rows; }
};

DeltaGeometry delta_geometry(const Hardware& hardware, const GatedDelta& delta,
                             const StepLimits& limits);

}  // namespace gannet::gpu
