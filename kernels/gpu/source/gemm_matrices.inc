// A gemm's inner product on matrix units, tokens on the left.

#define ROW_MATRICES (PART_ROWS / MATRIX_N)
#define TOKEN_MATRICES (PART_TOKENS / MATRIX_M)

PART {
  SumMatrix sums[TOKEN_MATRICES * ROW_MATRICES];
} NAMED(part);

uint own_rows() { return SUBGROUP_INDEX % (TILE_ROWS / PART_ROWS) * PART_ROWS; }
uint own_tokens() { return SUBGROUP_INDEX / (TILE_ROWS / PART_ROWS) * PART_TOKENS; }

void clear_sums(Thread me) {
  UNROLL for (uint i = 0u; i < TOKEN_MATRICES * ROW_MATRICES; ++i) part.sums[i] = make_sums(0.0f);
}

void multiply(Thread me) {
  UNROLL for (uint k = 0u; k < PASS_VECTORS; k += MATRIX_K / 8u) {
    RightMatrix weights[ROW_MATRICES];
    UNROLL for (uint r = 0u; r < ROW_MATRICES; ++r) {
      LOAD_RIGHT_COLUMNS(weights[r], group.tiles, (own_rows() + r * MATRIX_N) * PITCH + k, PITCH);
    }
    UNROLL for (uint t = 0u; t < TOKEN_MATRICES; ++t) {
      LeftMatrix tokens;
      LOAD_LEFT(tokens, group.tiles, TOKENS_AT + (own_tokens() + t * MATRIX_M) * PITCH + k, PITCH);
      UNROLL for (uint r = 0u; r < ROW_MATRICES; ++r) {
        uint i = t * ROW_MATRICES + r;
        part.sums[i] = multiply_add(tokens, weights[r], part.sums[i]);
      }
    }
  }
}

// Which lane holds which sum is the driver's secret, so they leave by way of shared memory, in
// strips of MATRIX_M tokens.
void write_part(Thread me, Share share, Tokens tokens) {
  const uint pitch = PART_ROWS / 4u + 2u, pairs = PART_ROWS / 8u;
  uint strip = SUBGROUP_INDEX * MATRIX_M * pitch;
  UNROLL for (uint t = 0u; t < TOKEN_MATRICES; ++t) {
    UNROLL for (uint r = 0u; r < ROW_MATRICES; ++r) {
      STORE_SUMS(part.sums[t * ROW_MATRICES + r], group.tiles, strip + r * MATRIX_N / 4u, pitch);
    }
    subgroup_sync();
    for (uint first = 0u; first < MATRIX_M * pairs; first += SUBGROUP) {
      uint line = (first + LANE) / pairs, place = tile_row_of((first + LANE) % pairs);
      uint token = tokens.first + own_tokens() + t * MATRIX_M + line;
      if (line >= MATRIX_M || token >= tokens.count) continue;
      uint at = strip + line * pitch + place / 4u;
      uint entry = entry_of(me, token);
      float scale = input_scale(me, entry);
      write_sums(me, share, entry, own_rows() + place, scale * as_float4(group.tiles[at]),
                 scale * as_float4(group.tiles[at + 2u]));
    }
    subgroup_sync();
  }
}
