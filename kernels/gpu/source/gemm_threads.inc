// A gemm's inner product without matrix units. A thread has the two quads of rows that
// write_sums() takes, so PART_ROWS is 8. Neighbouring threads have neighbouring tokens.

#define TOKEN_THREADS (TILE_TOKENS / PART_TOKENS)

PART {
  float sums[PART_TOKENS * 8u];
} NAMED(part);

uint own_token(uint t) { return t * TOKEN_THREADS + THREAD % TOKEN_THREADS; }
uint own_rows() { return tile_row_of(THREAD / TOKEN_THREADS); }

void clear_sums(Thread me) {
  UNROLL for (uint i = 0u; i < PART_TOKENS * 8u; ++i) part.sums[i] = 0.0f;
}

void multiply(Thread me) {
  ROLLED for (uint at = 0u; at < PASS_VECTORS; at += OPERAND_VECTORS) {
    Operand weights[8];
    UNROLL for (uint r = 0u; r < 8u; ++r) {
      weights[r] = load_operand(me, at + (own_rows() + r / 4u * 8u + r % 4u) * PITCH);
    }
    UNROLL for (uint t = 0u; t < PART_TOKENS; ++t) {
      Operand token = load_operand(me, at + TOKENS_AT + own_token(t) * PITCH);
      UNROLL for (uint r = 0u; r < 8u; ++r) {
        part.sums[t * 8u + r] = add_product(part.sums[t * 8u + r], weights[r], token);
      }
    }
  }
}

float4 quad_of_sums(Thread me, uint i) {
  return make_float4(part.sums[i], part.sums[i + 1u], part.sums[i + 2u], part.sums[i + 3u]);
}

void write_part(Thread me, Share share, Tokens tokens) {
  UNROLL for (uint t = 0u; t < PART_TOKENS; ++t) {
    uint token = tokens.first + own_token(t);
    if (token >= tokens.count) continue;
    uint entry = entry_of(me, token);
    float scale = input_scale(me, entry);
    write_sums(me, share, entry, own_rows(), scale * quad_of_sums(me, t * 8u),
               scale * quad_of_sums(me, t * 8u + 4u));
  }
}
