// Adds up the splits of a gemm and writes its results. The grid is (rows, tokens).
#version 450
#include "prelude.glsl"
#include "products.glsl"
#include "gemm_results.glsl"

void main() {
  uint row = local_row_of(gl_GlobalInvocationID.x), token = gl_WorkGroupID.y;
  if (row >= ROW_TILES * TILE_ROWS) return;
  vec4 first = vec4(0), second = vec4(0);
  UNROLL for (uint split = 0; split < SPLITS; ++split) {
    first += load_floats4(split_sums(split, token), row / 4);
    second += load_floats4(split_sums(split, token), row / 4 + 2);
  }
  write_results(share_of(row / TILE_ROWS), token, row % TILE_ROWS, first, second);
}
