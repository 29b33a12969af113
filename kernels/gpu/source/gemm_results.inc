// Finds a gemm's tokens, and writes its results. The grid is (token tiles, row tiles, splits of the
// columns or matrices of a band). For routed experts, the token tiles are those of sort.kernel.
//
// Sums come as two quads of one token: the tile's rows from `place` and from `place + 8`, where
// `place` is 0 or 4 in a band of 16 rows. For a gated product they are the gate and the up of four
// results.

#define ROW_TILES                                                        \
  (DIVIDE_UP(ROWS_0, TILE_RESULTS) + DIVIDE_UP(ROWS_1, TILE_RESULTS) + \
   DIVIDE_UP(ROWS_2, TILE_RESULTS) + DIVIDE_UP(ROWS_3, TILE_RESULTS))

// A workgroup's tile has up to TILE_TOKENS tokens of one matrix, from `first` to before `count`.
STRUCT(Tokens) {
  uint count;
  uint first;
  uint matrix;  // In the band.
};

Address sorted_tile(Thread me) { return row_at(ROUTE, GRID_X, TILE_HEAD_WORDS + TILE_TOKENS); }

// A sorted tile may be empty, and counts as that if another band has its expert.
Tokens own_tile(Thread me) {
  Tokens tokens = {args.tokens, GRID_X * TILE_TOKENS, SLOTS != 0u ? GRID_Z : 0u};
  if (ROUTE_STRIDE != 0u) {
    tokens.first = 0u;
    tokens.matrix = load_word(sorted_tile(me), 0u) - FIRST_MATRIX;
    tokens.count = load_word(sorted_tile(me), 1u);
    if (tokens.matrix >= BAND_MATRICES) tokens.count = 0u;
  }
  return tokens;
}

uint entry_of(Thread me, uint token) {
  if (SLOTS == 0u) return token;
  return ROUTE_STRIDE != 0u ? load_word(sorted_tile(me), TILE_HEAD_WORDS + token)
                            : token * SLOTS + FIRST_MATRIX + GRID_Z;
}

uint tile_row_of(uint pair) { return pair / 2u * 16u + pair % 2u * 4u; }

// One row of ROW_TILES * TILE_ROWS floats for each split and token.
Address split_sums(Thread me, uint split, uint token) {
  return row_at(args.extra, split * args.tokens + token, ROW_TILES * TILE_ROWS);
}

void write_quad(Thread me, Share share, uint entry, uint row, float4 values) {
  Address results = result_row(share, entry);
  if ((ROWS_0 | ROWS_1 | ROWS_2 | ROWS_3) % 4u != 0u) {
    UNROLL for (uint i = 0u; i < 4u; ++i) {
      if (row + i >= share.rows) continue;
      store_float(results, row + i, float_of(values, i) + addend(me, share, entry, row + i));
    }
  } else if (row < share.rows) {
    if (has_bias(share)) values += load_floats4(share.biases, row / 4u);
    if (has_residual(share)) {
      values += load_floats4(row_at(args.residual, entry, RESIDUAL_STRIDE), row / 4u);
    }
    store_floats4(results, row / 4u, values);
  }
}

void write_results(Thread me, Share share, uint entry, uint place, float4 first, float4 second) {
  first *= scale_of(me, share, 0u);
  second *= scale_of(me, share, GATED);
  if (GATED != 0u) {
    second *= make_float4(activate(first.x), activate(first.y),
                          activate(first.z), activate(first.w));
    write_quad(me, share, entry, share.first_row + place / 16u * 8u + place % 8u, second);
  } else {
    write_quad(me, share, entry, share.first_row + place, first);
    write_quad(me, share, entry, share.first_row + place + 8u, second);
  }
}

void write_sums(Thread me, Share share, uint entry, uint place, float4 first, float4 second) {
  if (SPLITS == 1u) {
    write_results(me, share, entry, place, first, second);
  } else {
    Address sums = split_sums(me, GRID_Z, entry);
    uint at = (GRID_Y * TILE_ROWS + place) / 4u;
    store_floats4(sums, at, first);
    store_floats4(sums, at + 2u, second);
  }
}
