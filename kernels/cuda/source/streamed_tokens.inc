// How a subgroup of streamed_gemv.kernel brings its span of the tokens into registers. It reads
// them in the order of their columns, and hands them over to the lanes that need them as f16.

#define RUN DIVIDE_UP(TILE_TOKENS, 2u)  // Tokens whose loads the registers have room for.

// The right operands of sixteen multiplications. Column 2t has token t's values for each lane's
// even units, and column 2t + 1 those for its odd ones.
STRUCT(FourTokens) {
  uint4 pairs[8];
  float scale;  // Of token LANE % 4, whose sums this lane gets.
};

// Tokens past the last repeat it.
uint step_token(Thread me, uint t) { return umin(FIRST_TOKEN + t, args.tokens - 1u); }

// A lane has eight columns of each block. Past the row's end they are zeros.
Slice load_span(Address row, uint span) {
  Slice x = {};
  UNROLL for (uint i = 0u; i < 4u; ++i) {
    uint quad = span * 128u + i / 2u * 64u + LANE * 2u + i % 2u;
    if (UNITS % (LANES * 16u) == 0u || quad < COLUMNS / 4u) x.quads[i] = load_floats4(row, quad);
  }
  return x;
}

Slice load_token(Thread me, uint t, uint span) {
  return load_span(row_at(args.source, step_token(me, t), INPUT_STRIDE), span);
}

uint4 pairs_of(float4 a, float4 b) {
  if (!HAS_TABLE) return {even_halves(a), odd_halves(a), even_halves(b), odd_halves(b)};
  return {pack_halves(first_pair(a)), pack_halves(last_pair(a)), pack_halves(first_pair(b)),
          pack_halves(last_pair(b))};
}

// Weighs a token's span, and scales it so that its largest value is 2^14, which f16 can hold.
void take_token(Thread me, FourTokens& four, uint t, uint span, Slice x, Slice norm) {
  float4 squares = make_float4(0.0f), peaks = make_float4(1e-30f);
  for (float4 quad : x.quads) squares = fma(quad, quad, squares);
  if (HAS_NORM != 0u) x = times(x, norm);
  for (float4 quad : x.quads) peaks = fmax(peaks, fabs(quad));
  float scale = as_float(__reduce_max_sync(~0u, as_uint(greatest_of(peaks)))) * (1.0f / 16384.0f);
  float inverse = __fdividef(1.0f, scale);

  uint4* handover = group.handover[own.subgroup];
  UNROLL for (uint block = 0u; block < 2u; ++block) {
    handover[34u * block + LANE + LANE / 16u] =
        pairs_of(x.quads[2u * block] * inverse, x.quads[2u * block + 1u] * inverse);
  }
  subgroup_sync();
  // Every lane takes the first token of a four, so the registers' old values need not be kept.
  if (t % 4u == 0u || LANE / 8u == t % 4u) {
    UNROLL for (uint i = 0u; i < 8u; ++i) {
      four.pairs[i] = handover[LANE % 4u * 17u + LANE / 4u % 2u * 4u + i / 4u * 8u + i % 4u];
    }
  }
  if (t % 4u == 0u || LANE % 4u == t % 4u) four.scale = scale;
  if (HAS_NORM != 0u) {
    float sum = subgroup_sum(sum_of(squares));
    if (LANE == 0u && span < SPANS) group.squares[t][span] = sum;
  }
  subgroup_sync();
}

// The first token has been loaded.
void take_tokens(Thread me, FourTokens* tokens, uint span, Slice first, Slice norm) {
  Slice x[RUN] = {first};
  UNROLL for (uint t = 1u; t < RUN; ++t) x[t] = load_token(me, t, span);
  UNROLL for (uint t = 0u; t < TILE_TOKENS; ++t) {
    Slice token = x[t % RUN];
    if (t + RUN < TILE_TOKENS) x[t % RUN] = load_token(me, t + RUN, span);
    take_token(me, tokens[t / 4u], t, span, token, norm);
  }
}
