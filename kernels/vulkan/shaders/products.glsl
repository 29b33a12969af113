// Shares the products of a launch among workgroups, TILE_ROWS weight rows each. A gated product's
// rows alternate by eights between its two weights.

layout(push_constant) uniform Push { ProductArguments args; };

const uint WEIGHTS = GATED + 1;               // Of a product.
const uint TILE_RESULTS = TILE_ROWS / WEIGHTS;  // Results that a workgroup makes for a token.
const uint UNITS = COLUMNS / UNIT_COLUMNS;

struct Share {
  uint product;
  uint first_row;
  uint rows;  // Of the whole product.
  uint result_stride;
};

Share share_of(uint group) {
  const uint end_0 = DIVIDE_UP(ROWS_0, TILE_RESULTS);
  const uint end_1 = end_0 + DIVIDE_UP(ROWS_1, TILE_RESULTS);
  const uint end_2 = end_1 + DIVIDE_UP(ROWS_2, TILE_RESULTS);
  if (ROWS_1 == 0 || group < end_0) return Share(0, group * TILE_RESULTS, ROWS_0, OUTPUT_STRIDE_0);
  if (ROWS_2 == 0 || group < end_1) {
    return Share(1, (group - end_0) * TILE_RESULTS, ROWS_1, OUTPUT_STRIDE_1);
  }
  if (ROWS_3 == 0 || group < end_2) {
    return Share(2, (group - end_1) * TILE_RESULTS, ROWS_2, OUTPUT_STRIDE_2);
  }
  return Share(3, (group - end_2) * TILE_RESULTS, ROWS_3, OUTPUT_STRIDE_3);
}

// The layout tile that holds rows 8 * slot to 8 * slot + 7 of a share, or the last if none does.
Address tile_of(Share share, uint slot) {
  uint tile = min(share.first_row / 8 + slot / WEIGHTS, (share.rows - 1) / 8);
  Address weight = GATED == 0 ? args.weights[share.product]
                              : (slot % 2 == 0 ? args.weights[0] : args.weights[1]);
  return weight + Address(tile) * TILE_BYTES;
}

bool has_bias(Share share) { return BIASES != 0 && (BIASES >> share.product & 1) != 0; }
bool has_residual(Share share) { return RESIDUAL_STRIDE != 0 && share.product == 0; }

// What joins a result after the product.
float addend(Share share, uint token, uint row) {
  float sum = has_bias(share) ? load_float(args.biases[share.product], row) : 0.0;
  if (has_residual(share)) sum += load_float(row_at(args.residual, token, RESIDUAL_STRIDE), row);
  return sum;
}

Address result_row(Share share, uint token) {
  return row_at(args.results[share.product], token, share.result_stride);
}
