// A gemm's inner product without matrix units. A thread has the two quads of rows that
// write_sums() takes, so PART_ROWS is 8. Neighbouring threads have neighbouring tokens.

const uint TOKEN_THREADS = TILE_TOKENS / PART_TOKENS;

float sums[PART_TOKENS * 8];

uint own_token(uint t) { return t * TOKEN_THREADS + THREAD % TOKEN_THREADS; }
uint own_rows() { return local_row_of(THREAD / TOKEN_THREADS); }

void clear_sums() {
  UNROLL for (uint i = 0; i < PART_TOKENS * 8; ++i) sums[i] = 0;
}

void multiply(uint start) {
  [[dont_unroll]] for (uint at = start; at < start + STEP_VECTORS; at += OPERAND_VECTORS) {
    Operand weights[8];
    UNROLL for (uint r = 0; r < 8; ++r) {
      weights[r] = load_operand(at + (own_rows() + r / 4 * 8 + r % 4) * PITCH);
    }
    UNROLL for (uint t = 0; t < PART_TOKENS; ++t) {
      Operand token = load_operand(at + TOKENS_AT + own_token(t) * PITCH);
      UNROLL for (uint r = 0; r < 8; ++r) {
        sums[t * 8 + r] = add_product(sums[t * 8 + r], weights[r], token);
      }
    }
  }
}

vec4 quad_of_sums(uint i) { return vec4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]); }

void write_part(Share share) {
  UNROLL for (uint t = 0; t < PART_TOKENS; ++t) {
    uint token = gl_WorkGroupID.x * TILE_TOKENS + own_token(t);
    if (token >= args.tokens) continue;
    float scale = token_scale(token);
    write_sums(share, token, own_rows(), scale * quad_of_sums(t * 8), scale * quad_of_sums(t * 8 + 4));
  }
}
