// Shares the products of a launch among workgroups, TILE_ROWS weight rows each. A gated product's
// rows alternate by eights between its two weights.
//
// An entry is a token, or in an expert product token * SLOTS + slot.
#include "decode.inc"

USE_ARGUMENTS(ProductArguments);

#define WEIGHTS (GATED + 1u)                // Of a product.
#define TILE_RESULTS (TILE_ROWS / WEIGHTS)  // Results that a workgroup makes for a token.
#define UNITS (COLUMNS / UNIT_COLUMNS)
#define ENTRIES_EACH (SLOTS == 0u ? 1u : SLOTS)  // Token.
#define ROUTE args.weights[2]

STRUCT(Share) {
  uint product;
  uint first_row;
  uint rows;  // Of the whole product.
  uint result_stride;
  Address weights;
  Address results;
  Address biases;
  uint matrix;  // In the band.
};

Share share_in(Thread me, uint p, uint tile, uint rows, uint result_stride) {
  Share share = {p, tile * TILE_RESULTS, rows, result_stride,
                 args.weights[p], args.results[p], args.biases[p], 0u};
  return share;
}

Share share_of(Thread me, uint tile) {
  uint end_0 = DIVIDE_UP(ROWS_0, TILE_RESULTS);
  uint end_1 = end_0 + DIVIDE_UP(ROWS_1, TILE_RESULTS);
  uint end_2 = end_1 + DIVIDE_UP(ROWS_2, TILE_RESULTS);
  if (ROWS_1 == 0u || tile < end_0) return share_in(me, 0u, tile, ROWS_0, OUTPUT_STRIDE_0);
  if (ROWS_2 == 0u || tile < end_1) return share_in(me, 1u, tile - end_0, ROWS_1, OUTPUT_STRIDE_1);
  if (ROWS_3 == 0u || tile < end_2) return share_in(me, 2u, tile - end_1, ROWS_2, OUTPUT_STRIDE_2);
  return share_in(me, 3u, tile - end_2, ROWS_3, OUTPUT_STRIDE_3);
}

// The layout tile that holds rows 8 * slot to 8 * slot + 7 of a share, or the last if none does.
Address tile_of(Thread me, Share share, uint slot) {
  uint tile = umin(share.first_row / 8u + slot / WEIGHTS, (share.rows - 1u) / 8u);
  if (SLOTS != 0u) tile += share.matrix * DIVIDE_UP(ROWS_0, 8u);
  Address up = args.weights[1];
  return (slot % WEIGHTS == 0u ? share.weights : up) + TILES_AT + to_size(tile) * TILE_BYTES;
}

// Of the share's first (0) or second (1) weight.
float scale_of(Thread me, Share share, uint weight) {
  if (SCALED == 0u) return 1.0f;
  Address up = args.weights[1];
  return load_float((weight == 0u ? share.weights : up) + CODEBOOK_BYTES,
                    FIRST_MATRIX + share.matrix);
}

// The row of the prepared input that an entry reads.
uint input_of(uint entry) { return SLOT_INPUTS != 0u ? entry : entry / ENTRIES_EACH; }

// By which an entry's products are multiplied: see prepare_input.kernel.
float input_scale(Thread me, uint entry) {
  return load_float(row_at(args.source, input_of(args.tokens * ENTRIES_EACH), COLUMNS),
                    input_of(entry));
}

bool has_bias(Share share) { return BIASES != 0u && (BIASES >> share.product & 1u) != 0u; }
bool has_residual(Share share) { return RESIDUAL_STRIDE != 0u && share.product == 0u; }

// What joins a result after the product.
float addend(Thread me, Share share, uint token, uint row) {
  float sum = has_bias(share) ? load_float(share.biases, row) : 0.0f;
  if (has_residual(share)) sum += load_float(row_at(args.residual, token, RESIDUAL_STRIDE), row);
  return sum;
}

// `sums` has a row's product and, if it is a gate, the product of the row that it gates.
float result_of(Thread me, Share share, float2 sums, float norm, float added) {
  PRECISE float2 factors = norm * make_float2(scale_of(me, share, 0u), scale_of(me, share, GATED));
  PRECISE float2 products = factors * sums;
  float activation = activate(products.x);
  PRECISE float result = GATED != 0u ? activation * products.y : fma(factors.x, sums.x, added);
  return result;
}

Address result_row(Share share, uint entry) {
  Address row = row_at(share.results, entry / ENTRIES_EACH, share.result_stride);
  return row_at(row, entry % ENTRIES_EACH, SLOT_STRIDE);
}
