// A gemm's inner product on cooperative matrices, tokens on the left.
#include "matrices.glsl"

const uint ROW_MATRICES = PART_ROWS / MATRIX_N;
const uint TOKEN_MATRICES = PART_TOKENS / MATRIX_M;

SumMatrix sums[TOKEN_MATRICES * ROW_MATRICES];

uint own_rows() { return SUBGROUP_INDEX % (TILE_ROWS / PART_ROWS) * PART_ROWS; }
uint own_tokens() { return SUBGROUP_INDEX / (TILE_ROWS / PART_ROWS) * PART_TOKENS; }

void clear_sums() {
  UNROLL for (uint i = 0; i < TOKEN_MATRICES * ROW_MATRICES; ++i) sums[i] = SumMatrix(0.0);
}

void multiply(uint start) {
  UNROLL for (uint k = 0; k < STEP_VECTORS; k += MATRIX_K / 8) {
    RightMatrix weights[ROW_MATRICES];
    UNROLL for (uint r = 0; r < ROW_MATRICES; ++r) {
      uint at = start + (own_rows() + r * MATRIX_N) * PITCH + k;
      coopMatLoad(weights[r], tiles, at, PITCH, BY_COLUMNS);
    }
    UNROLL for (uint t = 0; t < TOKEN_MATRICES; ++t) {
      LeftMatrix tokens;
      uint at = start + TOKENS_AT + (own_tokens() + t * MATRIX_M) * PITCH + k;
      coopMatLoad(tokens, tiles, at, PITCH, BY_ROWS);
      UNROLL for (uint r = 0; r < ROW_MATRICES; ++r) {
        sums[t * ROW_MATRICES + r] = coopMatMulAdd(tokens, weights[r], sums[t * ROW_MATRICES + r]);
      }
    }
  }
}

// Which lane holds which sum is the driver's secret, so they leave by way of shared memory, in
// strips of MATRIX_M tokens.
void write_part(Share share) {
  const uint pitch = PART_ROWS / 4 + 2, pairs = PART_ROWS / 8;
  uint strip = SUBGROUP_INDEX * MATRIX_M * pitch;
  UNROLL for (uint t = 0; t < TOKEN_MATRICES; ++t) {
    UNROLL for (uint r = 0; r < ROW_MATRICES; ++r) {
      coopMatStore(sums[t * ROW_MATRICES + r], tiles, strip + r * MATRIX_N / 4, pitch, BY_ROWS);
    }
    subgroup_sync();
    for (uint first = 0; first < MATRIX_M * pairs; first += SUBGROUP) {
      uint line = (first + LANE) / pairs, local = local_row_of((first + LANE) % pairs);
      uint token = gl_WorkGroupID.x * TILE_TOKENS + own_tokens() + t * MATRIX_M + line;
      if (line >= MATRIX_M || token >= args.tokens) continue;
      uint at = strip + line * pitch + local / 4;
      float scale = token_scale(token);
      write_sums(share, token, own_rows() + local, scale * uintBitsToFloat(tiles[at]),
                 scale * uintBitsToFloat(tiles[at + 2]));
    }
    subgroup_sync();
  }
}
