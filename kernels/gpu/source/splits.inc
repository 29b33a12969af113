// Shares a token's positions among up to `args.splits` workgroups, and merges what they find. The
// grid is (splits, sets of TILE_HEADS query heads that share a KV head, tokens).

#define TEAMS (THREADS / LANES)
#define STEP (TEAMS * TILE_POSITIONS)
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

// An item is a quad of the workgroup's heads.
uint record_of(Thread me, uint item, uint split) {
  return record_at(me, TOKEN, FIRST_HEAD + item / HEAD_QUADS, split);
}

void write_split(Thread me, uint item, Partial found) {
  uint record = record_of(me, item, GRID_X);
  float4 weights = make_float4(found.peak, found.total, 0.0f, 0.0f);
  if (item % HEAD_QUADS == 0u) publish(args.scratch, record, weights);
  publish(args.scratch, record + 1u + item % HEAD_QUADS, found.sum);
}

Partial read_split(Thread me, uint item, uint split) {
  uint record = record_of(me, item, split);
  float4 weights = read_published(args.scratch, record);
  Partial found = {read_published(args.scratch, record + 1u + item % HEAD_QUADS),
                   weights.x, weights.y};
  return found;
}

void write_quad(Thread me, uint item, Partial whole) {
  uint first = item % HEAD_QUADS * 4u - VALUE_START;
  if (first >= VALUE_SIZE) return;  // With a latent cache, whole keys are summed.
  uint head = FIRST_HEAD + item / HEAD_QUADS;
  float total = with_sink(me, head, whole.peak, whole.total);
  UNROLL for (uint i = 0u; i < 4u; ++i) {
    write_result(me, TOKEN, head * VALUE_SIZE + first + i, float_of(whole.sum, i) / total);
  }
}

#define MERGED_RUN (HAS_SPLITS != 0u ? 17u : 8u) // So many splits' loads are in flight.

void merge_splits(Thread me, uint splits) {
  for (uint item = THREAD; item < TILE_HEADS * HEAD_QUADS; item += THREADS) {
    Partial whole = no_positions(), found[MERGED_RUN];
    for (uint first = 0u; first < splits; first += MERGED_RUN) {
      float peak = whole.peak;
      UNROLL for (uint s = 0u; s < MERGED_RUN; ++s) {
        found[s] = read_split(me, item, umin(first + s, splits - 1u));
        peak = fmax(peak, found[s].peak);
      }
      float factor = rescaling(whole.peak, peak);
      whole.sum *= factor;
      whole.total *= factor;
      whole.peak = peak;
      UNROLL for (uint s = 0u; s < MERGED_RUN; ++s) {
        factor = first + s < splits ? native_exp2(found[s].peak - peak) : 0.0f;
        whole.sum = fma(found[s].sum, make_float4(factor), whole.sum);
        whole.total = fma(found[s].total, factor, whole.total);
      }
    }
    write_quad(me, item, whole);
  }
}
