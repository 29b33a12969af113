// Flash attention's inner product on matrix units; PART_ROWS is MATRIX_M.
//
// Which lane holds which element of a matrix is the driver's secret, but it is the same for all
// matrices of a type. So the softmax works element by element, against a matrix of its rows' peaks,
// and a matrix of indices tells where each element lies. The peaks are only raised, which takes a
// trip through shared memory, when a score passes its row's by HEADROOM.
//
// A long head is more than one subgroup's registers hold. Then HEAD_SLICES subgroups take the same
// queries: each scores a slice of the keys' columns, and sums a slice of the values'.

#define HEADROOM 8.0f  // Weights stay under 2^8, well within f16.
#define DEPTH_MATRICES (PADDED_PIECES * 8u / MATRIX_K / HEAD_SLICES)
#define SUM_MATRICES (PART_PIECES * 8u / MATRIX_N / HEAD_SLICES)
#define SCORE_MATRICES (TILE_POSITIONS / MATRIX_N)
#define KEEPS_QUERIES (HEAD_SIZE <= 144u * HEAD_SLICES)  // Longer ones would not fit the registers.
#define DEPTH_RUN (HEAD_SIZE > 256u * HEAD_SLICES ? 4u : DEPTH_MATRICES)  // Unrolled.
#define SLICE (SUBGROUP_INDEX % HEAD_SLICES)
#define KEY_PIECE(d) ((SLICE * DEPTH_MATRICES + (d)) * MATRIX_K / 8u)
#define SUM_COLUMN(s) ((SLICE * SUM_MATRICES + (s)) * MATRIX_N)
// A subgroup's own shared memory holds a tile's weights as f16, or one matrix of floats.
#define OWN_PITCH ((TILE_POSITIONS / 8u > MATRIX_N / 4u ? TILE_POSITIONS / 8u : MATRIX_N / 4u) | 1u)
#define AREA_OF(subgroup) (TILES_END + (subgroup) * MATRIX_M * OWN_PITCH)
#define OWN_AT AREA_OF(SUBGROUP_INDEX)
#define OWN_QUERIES (FIRST_QUERY + SUBGROUP_INDEX / HEAD_SLICES * MATRIX_M)
#define EACH_ELEMENT(e) UNROLL for (int e = 0; e < ELEMENTS(part.peaks); ++e)

PART {
  LeftMatrix queries[DEPTH_RUN];
  SumMatrix sums[SUM_MATRICES];
  SumMatrix places;
  SumMatrix peaks;
  SumMatrix totals;
} NAMED(part);

uint query_of(Thread me, int e) {
  return OWN_QUERIES + to_uint(ELEMENT(part.places, e)) / MATRIX_N;
}
uint column_of(Thread me, int e) { return to_uint(ELEMENT(part.places, e)) % MATRIX_N; }

void load_queries(Thread me, uint start, uint d) {
  uint first = own_query_at(me, OWN_QUERIES) + KEY_PIECE(start + d);
  FETCH_LEFT(part.queries[d], args.scratch, first, PADDED_PIECES);
}

// Sets each element to the greatest or the total of its row.
SumMatrix over_rows(Thread me, SumMatrix matrix, bool greatest) {
  subgroup_sync();
  STORE_SUMS(matrix, group.tiles, OWN_AT, OWN_PITCH);
  subgroup_sync();
  for (uint row = LANE; row < MATRIX_M; row += SUBGROUP) {
    uint at = OWN_AT + row * OWN_PITCH;
    float4 v = as_float4(group.tiles[at]);
    UNROLL for (uint i = 1u; i < MATRIX_N / 4u; ++i) {
      float4 next = as_float4(group.tiles[at + i]);
      v = greatest ? fmax(v, next) : v + next;
    }
    v = make_float4(greatest ? greatest_of(v) : sum_of(v));
    UNROLL for (uint i = 0u; i < MATRIX_N / 4u; ++i) group.tiles[at + i] = as_uint4(v);
  }
  subgroup_sync();
  LOAD_SUMS(matrix, group.tiles, OWN_AT, OWN_PITCH);
  subgroup_sync();
  return matrix;
}

// Every slice adds them in the same order, and so has the same scores to the last bit.
SumMatrix over_slices(Thread me, SumMatrix matrix) {
  STORE_SUMS(matrix, group.tiles, OWN_AT, OWN_PITCH);
  group_sync();
  matrix = make_sums(0.0f);
  UNROLL for (uint slice = 0u; slice < HEAD_SLICES; ++slice) {
    SumMatrix term;
    LOAD_SUMS(term, group.tiles, AREA_OF(SUBGROUP_INDEX - SLICE + slice), OWN_PITCH);
    EACH_ELEMENT(e) ELEMENT(matrix, e) += ELEMENT(term, e);
  }
  group_sync();
  return matrix;
}

void start_part(Thread me) {
  for (uint i = LANE; i < MATRIX_M * MATRIX_N / 4u; i += SUBGROUP) {
    group.tiles[OWN_AT + i] = as_uint4(make_float4(0.0f, 1.0f, 2.0f, 3.0f) + to_float(4u * i));
  }
  subgroup_sync();
  LOAD_SUMS(part.places, group.tiles, OWN_AT, MATRIX_N / 4u);
  part.peaks = make_sums(NO_PEAK);
  part.totals = make_sums(0.0f);
  UNROLL for (uint s = 0u; s < SUM_MATRICES; ++s) part.sums[s] = make_sums(0.0f);
  UNROLL for (uint d = 0u; KEEPS_QUERIES && d < DEPTH_MATRICES; ++d) load_queries(me, 0u, d);
}

void raise_peaks(Thread me, SumMatrix highest) {
  highest = over_rows(me, highest, true);
  EACH_ELEMENT(e) {
    // A row whose own scores did not pass keeps its peak, as it would if it were alone.
    float old_peak = ELEMENT(part.peaks, e);
    if (ELEMENT(highest, e) - old_peak > HEADROOM) ELEMENT(part.peaks, e) = ELEMENT(highest, e);
    float factor = rescaling(old_peak, ELEMENT(part.peaks, e));
    ELEMENT(part.totals, e) *= factor;
    UNROLL for (uint s = 0u; s < SUM_MATRICES; ++s) ELEMENT(part.sums[s], e) *= factor;
  }
}

// Adds the tile's values to the sums, by the weights in the subgroup's own shared memory.
void add_values(Thread me) {
  UNROLL for (uint p = 0u; p < TILE_POSITIONS; p += MATRIX_K) {
    LeftMatrix weights;
    LOAD_LEFT(weights, group.tiles, OWN_AT + p / 8u, OWN_PITCH);
    UNROLL for (uint s = 0u; s < SUM_MATRICES; ++s) {
      RightMatrix values;
      LOAD_RIGHT(values, group.tiles, VALUES_AT + p * VALUE_PITCH + SUM_COLUMN(s) / 8u,
                 VALUE_PITCH);
      part.sums[s] = multiply_add(weights, values, part.sums[s]);
    }
  }
}

void attend_to_tile(Thread me, uint base, bool masked) {
  if (HAS_SPLITS != 0u && HEAD_SLICES == 1u && OWN_QUERIES >= QUERIES) return;  // It only fetches.
  SumMatrix scores[SCORE_MATRICES];
  UNROLL for (uint s = 0u; s < SCORE_MATRICES; ++s) scores[s] = make_sums(0.0f);
  for (uint start = 0u; start < DEPTH_MATRICES; start += DEPTH_RUN) {
    UNROLL for (uint d = 0u; d < DEPTH_RUN; ++d) {
      if (DEPTH_MATRICES % DEPTH_RUN != 0u && start + d >= DEPTH_MATRICES) continue;
      if (!KEEPS_QUERIES) load_queries(me, start, d);
      UNROLL for (uint s = 0u; s < SCORE_MATRICES; ++s) {
        RightMatrix keys;
        uint at = s * MATRIX_N * PITCH + KEY_PIECE(start + d);
        LOAD_RIGHT_COLUMNS(keys, group.tiles, at, PITCH);
        scores[s] = multiply_add(part.queries[d], keys, scores[s]);
      }
    }
  }
  UNROLL for (uint s = 0u; HEAD_SLICES > 1u && s < SCORE_MATRICES; ++s) {
    scores[s] = over_slices(me, scores[s]);
  }
  if (masked) {
    EACH_ELEMENT(e) {
      UNROLL for (uint s = 0u; s < SCORE_MATRICES; ++s) {
        uint position = base + s * MATRIX_N + column_of(me, e);
        if (!sees(me, query_of(me, e), position)) ELEMENT(scores[s], e) = NO_SCORE;
      }
    }
  }

  SumMatrix highest = part.peaks;
  bool passes = false;  // Rows past the last query may be NaN, which a maximum could spread.
  EACH_ELEMENT(e) {
    UNROLL for (uint s = 0u; s < SCORE_MATRICES; ++s) {
      ELEMENT(highest, e) = fmax(ELEMENT(highest, e), ELEMENT(scores[s], e));
    }
    if (ELEMENT(highest, e) - ELEMENT(part.peaks, e) > HEADROOM) passes = true;
  }
  if (subgroup_any(passes)) raise_peaks(me, highest);

  UNROLL for (uint s = 0u; s < SCORE_MATRICES; ++s) {
    EACH_ELEMENT(e) {
      ELEMENT(scores[s], e) = native_exp2(ELEMENT(scores[s], e) - ELEMENT(part.peaks, e));
      ELEMENT(part.totals, e) += ELEMENT(scores[s], e);
    }
    STORE_HALVES(scores[s], group.tiles, OWN_AT + s * MATRIX_N / 8u, OWN_PITCH);
  }
  subgroup_sync();
  add_values(me);
}

void write_part(Thread me) {
  SumMatrix totals = over_rows(me, part.totals, false);
  EACH_ELEMENT(e) {
    uint query = query_of(me, e);
    if (HAS_SPLITS != 0u && query < QUERIES && FIRST_PIECE + SLICE + column_of(me, e) == 0u) {
      store_floats4(args.scratch, record_at(me, token_of(me, query), head_of(query), SPLIT),
                    make_float4(ELEMENT(part.peaks, e), ELEMENT(totals, e), 0.0f, 0.0f));
    }
    float total = with_sink(me, head_of(query), ELEMENT(part.peaks, e), ELEMENT(totals, e));
    float factor = HAS_SPLITS != 0u ? 1.0f : 1.0f / total;
    UNROLL for (uint s = 0u; s < SUM_MATRICES; ++s) {
      write_query_result(me, query, SUM_COLUMN(s) + column_of(me, e),
                         ELEMENT(part.sums[s], e) * factor);
    }
  }
}
