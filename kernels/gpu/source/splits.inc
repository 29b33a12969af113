// Shares a token's positions among up to `args.splits` workgroups, and merges what they find. The
// grid is (splits, sets of TILE_HEADS query heads that share a KV head, tokens).

#define TEAMS (THREADS / LANES)
#define STEP (TEAMS * TILE_POSITIONS)
#define HEAD_QUADS (HEAD_SIZE / 4u)
#define FIRST_HEAD (GRID_Y * TILE_HEADS)
#define TOKEN GRID_Z

// The positions of one split, and how many splits that makes.
uint2 splitting_at(Thread me, uint position) {
  uint seen = position + 1u - first_seen(position);
  uint span = DIVIDE_UP(seen, STEP * args.splits) * STEP;
  return make_uint2(span, DIVIDE_UP(seen, span));
}

// Four values of one head's weighted sum, over some of the positions.
STRUCT(Partial) {
  float4 sum;
  float peak;   // Of the scores.
  float total;  // Of the weights.
};

Partial no_positions() {
  Partial nothing = {make_float4(0.0f), NO_PEAK, 0.0f};
  return nothing;
}

Partial merge(Partial a, Partial b) {
  float peak = fmax(a.peak, b.peak);
  float of_a = native_exp2(a.peak - peak), of_b = native_exp2(b.peak - peak);
  Partial both = {a.sum * of_a + b.sum * of_b, peak, a.total * of_a + b.total * of_b};
  return both;
}

// A split's record in `scratch` is its peak and total, and then its sum. An item is a quad of the
// workgroup's heads.
uint record_at(Thread me, uint item, uint split) {
  uint head = TOKEN * HEADS + FIRST_HEAD + item / HEAD_QUADS;
  return (head * args.splits + split) * (HEAD_QUADS + 1u);
}

void write_split(Thread me, uint item, Partial found) {
  uint record = record_at(me, item, GRID_X);
  float4 weights = make_float4(found.peak, found.total, 0.0f, 0.0f);
  if (item % HEAD_QUADS == 0u) publish(args.scratch, record, weights);
  publish(args.scratch, record + 1u + item % HEAD_QUADS, found.sum);
}

Partial read_split(Thread me, uint item, uint split) {
  uint record = record_at(me, item, split);
  float4 weights = read_published(args.scratch, record);
  Partial found = {read_published(args.scratch, record + 1u + item % HEAD_QUADS),
                   weights.x, weights.y};
  return found;
}

void write_quad(Thread me, uint item, Partial whole) {
  uint first = item % HEAD_QUADS * 4u - VALUE_START;
  if (first >= VALUE_SIZE) return;  // With a latent cache, whole keys are summed.
  UNROLL for (uint i = 0u; i < 4u; ++i) {
    uint column = (FIRST_HEAD + item / HEAD_QUADS) * VALUE_SIZE + first + i;
    write_result(me, TOKEN, column, float_of(whole.sum, i) / whole.total);
  }
}

void merge_splits(Thread me, uint splits) {
  for (uint item = THREAD; item < TILE_HEADS * HEAD_QUADS; item += THREADS) {
    Partial whole = no_positions(), found[8];  // As many loads are in flight.
    for (uint first = 0u; first < splits; first += 8u) {
      UNROLL for (uint s = 0u; s < 8u; ++s) {
        found[s] = read_split(me, item, umin(first + s, splits - 1u));
      }
      UNROLL for (uint s = 0u; s < 8u; ++s) {
        if (first + s < splits) whole = merge(whole, found[s]);
      }
    }
    write_quad(me, item, whole);
  }
}
