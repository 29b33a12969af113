// Writes a gemm's results. The grid is (token tiles, row tiles, splits of the columns). Sums come
// as two quads of one token: the tile's rows from `local` and from `local + 8`, where `local` is 0
// or 4 in a band of 16 rows. For a gated product they are the gate and the up of four results.

const uint ROW_TILES = DIVIDE_UP(ROWS_0, TILE_RESULTS) + DIVIDE_UP(ROWS_1, TILE_RESULTS) +
                       DIVIDE_UP(ROWS_2, TILE_RESULTS) + DIVIDE_UP(ROWS_3, TILE_RESULTS);

uint local_row_of(uint pair) { return pair / 2 * 16 + pair % 2 * 4; }

// One row of ROW_TILES * TILE_ROWS floats for each split and token.
Address split_sums(uint split, uint token) {
  return row_at(args.extra, split * args.tokens + token, ROW_TILES * TILE_ROWS);
}

void write_quad(Share share, uint token, uint row, vec4 values) {
  Address results = result_row(share, token);
  if ((ROWS_0 | ROWS_1 | ROWS_2 | ROWS_3) % 4 != 0) {
    UNROLL for (uint i = 0; i < 4; ++i) {
      if (row + i < share.rows) Floats(results).at[row + i] = values[i] + addend(share, token, row + i);
    }
  } else if (row < share.rows) {
    if (has_bias(share)) values += load_floats4(args.biases[share.product], row / 4);
    if (has_residual(share)) {
      values += load_floats4(row_at(args.residual, token, RESIDUAL_STRIDE), row / 4);
    }
    Floats4(results).at[row / 4] = values;
  }
}

void write_results(Share share, uint token, uint local, vec4 first, vec4 second) {
  if (GATED != 0) {
    UNROLL for (uint i = 0; i < 4; ++i) second[i] *= activate(first[i]);
    write_quad(share, token, share.first_row + local / 16 * 8 + local % 8, second);
  } else {
    write_quad(share, token, share.first_row + local, first);
    write_quad(share, token, share.first_row + local + 8, second);
  }
}

void write_sums(Share share, uint token, uint local, vec4 first, vec4 second) {
  if (SPLITS == 1) {
    write_results(share, token, local, first, second);
  } else {
    Floats4 sums = Floats4(split_sums(gl_WorkGroupID.z, token));
    uint quad = (gl_WorkGroupID.y * TILE_ROWS + local) / 4;
    sums.at[quad] = first;
    sums.at[quad + 2] = second;
  }
}
