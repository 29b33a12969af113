// Brings a tile of tokens' queries, keys and values into the shared memory of delta.kernel. Without
// TAPS the threads copy quads. With them, a thread takes a channel through the convolution.
// `first` and `token` count from the segment's start.

// The quad of a row of `qkv` that goes to `place` among a token's inputs.
uint source_quad(uint place) {
  if (place >= 2u * HEAD_QUADS) {
    return (2u * KEY_HEADS - 2u) * HEAD_QUADS + FIRST_VALUE / 4u + place;
  }
  return (place / HEAD_QUADS * KEY_HEADS + KEY_HEAD) * HEAD_QUADS + place % HEAD_QUADS;
}

// Threads past the last channel repeat it.
uint own_place(uint r) { return umin(r * THREADS + THREAD, 4u * TOKEN_QUADS - 1u); }
uint own_channel(uint r) { return source_quad(own_place(r) / 4u) * 4u + own_place(r) % 4u; }

void start_convolution(Thread me) {
  UNROLL for (uint i = 0u; i < CHANNEL_ROUNDS * TAPS; ++i) {
    uint channel = own_channel(i / ROOM_FOR_TAPS), back = i % ROOM_FOR_TAPS;
    own.taps[i] = load_float(args.taps, channel * TAPS + TAPS - 1u - back);
    if (back + 1u == TAPS) continue;
    uint at = ring_index(own.segment, 0u, back + 1u, channel);
    own.past[i] = read_float(args.convolution_state, at);
  }
}

Address source_row(Thread me, uint token) {
  return row_at(args.qkv, row_in(own.segment, token), args.qkv_stride);
}

void fetch_tokens(Thread me, uint first) {
  UNROLL for (uint r = 0u; TAPS == 0u && r < INPUT_ROUNDS; ++r) {
    uint item = r * THREADS + THREAD;
    if (item >= TILE_TOKENS * TOKEN_QUADS) continue;
    Address row = source_row(me, first + item / TOKEN_QUADS);
    own.fetched[r] = load_floats4(row, source_quad(item % TOKEN_QUADS));
  }
  UNROLL for (uint i = 0u; TAPS != 0u && i < CHANNEL_ROUNDS * TILE_TOKENS; ++i) {
    Address row = source_row(me, first + i % TILE_TOKENS);
    own.fetched_channels[i] = load_float(row, own_channel(i / TILE_TOKENS));
  }
  uint row = row_in(own.segment, first + umin(THREAD / FACTOR_LANES, TILE_TOKENS - 1u));
  own.fetched_gates = make_float2(load_float(row_at(args.alpha, row, args.alpha_stride), HEAD),
                                  load_float(row_at(args.beta, row, args.beta_stride), HEAD));
}

// Takes `x` into the past of the thread's channel `r`.
float convolve(Thread me, uint r, float x) {
  PRECISE float sum = 0.0f;
  UNROLL for (uint i = r * TAPS; i < (r + 1u) * TAPS; ++i) {
    sum = fma(x, own.taps[i], sum);
    if (i + 1u == (r + 1u) * TAPS) continue;
    float earlier = own.past[i];
    own.past[i] = x;
    x = earlier;
  }
  // A query and a key may nearly cancel, which magnifies the error of native_exp.
  return sum * SIGMOID_BY(exp, sum);
}

void keep_tokens(Thread me, uint first) {
  UNROLL for (uint r = 0u; TAPS == 0u && r < INPUT_ROUNDS; ++r) {
    uint item = r * THREADS + THREAD;
    if (item < TILE_TOKENS * TOKEN_QUADS) group.inputs[item] = own.fetched[r];
  }
  UNROLL for (uint r = 0u; TAPS != 0u && r < CHANNEL_ROUNDS; ++r) {
    uint place = r * THREADS + THREAD;
    if (place >= 4u * TOKEN_QUADS) continue;
    // Several workgroups have the same queries and keys, and the first of them keeps their past.
    bool is_own = FIRST_VALUE == KEY_HEAD * VALUES_A_KEY * HEAD_SIZE || place >= 2u * HEAD_SIZE;
    UNROLL for (uint t = 0u; t < TILE_TOKENS; ++t) {
      float x = own.fetched_channels[r * TILE_TOKENS + t];
      SHARED_FLOAT(group.inputs, t * 4u * TOKEN_QUADS + place) = convolve(me, r, x);
      if (!is_own || first + t >= own.segment.rows) continue;
      uint at = ring_index(own.segment, first + t, 0u, own_channel(r));
      store_float(args.convolution_state, at, x);
    }
  }
}
