// Flash attention's inner product on cooperative matrices; PART_ROWS is MATRIX_M.
//
// Which lane holds which element of a matrix is the driver's secret, but it is the same for all
// matrices of a type. So the softmax works element by element, against a matrix of its rows' peaks,
// and a matrix of indices tells where each element lies. The peaks are only raised, which takes a
// trip through shared memory, when a score passes its row's by HEADROOM.
#include "matrices.glsl"

const float HEADROOM = 8;  // Weights stay under 2^8, well within f16.
const uint DEPTH_MATRICES = PADDED_PIECES * 8 / MATRIX_K;
const uint SUM_MATRICES = PADDED_PIECES * 8 / MATRIX_N;
const uint SCORE_MATRICES = TILE_POSITIONS / MATRIX_N;
const bool KEEPS_QUERIES = HEAD_SIZE <= 128;  // Longer ones would not fit the registers.
// A subgroup's own shared memory holds a tile's weights as f16, or one matrix of floats.
const uint OWN_PITCH = (TILE_POSITIONS / 8 > MATRIX_N / 4 ? TILE_POSITIONS / 8 : MATRIX_N / 4) | 1;
#define OWN_AT (2 * VALUES_AT + SUBGROUP_INDEX * MATRIX_M * OWN_PITCH)
#define OWN_QUERIES (FIRST_QUERY + SUBGROUP_INDEX * MATRIX_M)

LeftMatrix queries[DEPTH_MATRICES];
SumMatrix sums[SUM_MATRICES], places, peaks, totals;

uint row_of(int element) { return uint(places[element]) / MATRIX_N; }
uint column_of(int element) { return uint(places[element]) % MATRIX_N; }

void load_queries(uint d) {
  uint at = query_at(OWN_QUERIES) + d * MATRIX_K / 8;
  coopMatLoad(queries[d], ConstWords4(args.scratch).at, at, PADDED_PIECES, BY_ROWS);
}

// Sets each element to the greatest or the total of its row.
SumMatrix over_rows(SumMatrix matrix, bool greatest) {
  subgroup_sync();
  coopMatStore(matrix, tiles, OWN_AT, OWN_PITCH, BY_ROWS);
  subgroup_sync();
  for (uint row = LANE; row < MATRIX_M; row += SUBGROUP) {
    uint at = OWN_AT + row * OWN_PITCH;
    vec4 v = uintBitsToFloat(tiles[at]);
    UNROLL for (uint i = 1; i < MATRIX_N / 4; ++i) {
      v = greatest ? max(v, uintBitsToFloat(tiles[at + i])) : v + uintBitsToFloat(tiles[at + i]);
    }
    float whole = greatest ? max(max(v.x, v.y), max(v.z, v.w)) : v.x + v.y + v.z + v.w;
    UNROLL for (uint i = 0; i < MATRIX_N / 4; ++i) tiles[at + i] = uvec4(floatBitsToUint(whole));
  }
  subgroup_sync();
  coopMatLoad(matrix, tiles, OWN_AT, OWN_PITCH, BY_ROWS);
  subgroup_sync();
  return matrix;
}

void start_part() {
  for (uint quad = LANE; quad < MATRIX_M * MATRIX_N / 4; quad += SUBGROUP) {
    tiles[OWN_AT + quad] = floatBitsToUint(vec4(0, 1, 2, 3) + 4 * quad);
  }
  subgroup_sync();
  coopMatLoad(places, tiles, OWN_AT, MATRIX_N / 4, BY_ROWS);
  peaks = SumMatrix(NO_PEAK);
  totals = SumMatrix(0.0);
  UNROLL for (uint s = 0; s < SUM_MATRICES; ++s) sums[s] = SumMatrix(0.0);
  UNROLL for (uint d = 0; KEEPS_QUERIES && d < DEPTH_MATRICES; ++d) load_queries(d);
}

void raise_peaks(SumMatrix highest) {
  highest = over_rows(highest, true);
  UNROLL for (int e = 0; e < peaks.length(); ++e) {
    float factor = exp2(peaks[e] - highest[e]);
    totals[e] *= factor;
    UNROLL for (uint s = 0; s < SUM_MATRICES; ++s) sums[s][e] *= factor;
  }
  peaks = highest;
}

void attend_to_tile(uint base, bool masked) {
  SumMatrix scores[SCORE_MATRICES];
  UNROLL for (uint s = 0; s < SCORE_MATRICES; ++s) scores[s] = SumMatrix(0.0);
  UNROLL for (uint d = 0; d < DEPTH_MATRICES; ++d) {
    if (!KEEPS_QUERIES) load_queries(d);
    UNROLL for (uint s = 0; s < SCORE_MATRICES; ++s) {
      RightMatrix keys;
      coopMatLoad(keys, tiles, s * MATRIX_N * PITCH + d * MATRIX_K / 8, PITCH, BY_COLUMNS);
      scores[s] = coopMatMulAdd(queries[d], keys, scores[s]);
    }
  }
  if (masked) {
    UNROLL for (int e = 0; e < peaks.length(); ++e) {
      UNROLL for (uint s = 0; s < SCORE_MATRICES; ++s) {
        if (!sees(OWN_QUERIES + row_of(e), base + s * MATRIX_N + column_of(e))) scores[s][e] = NO_SCORE;
      }
    }
  }

  SumMatrix highest = peaks;
  float excess = 0;
  UNROLL for (int e = 0; e < peaks.length(); ++e) {
    UNROLL for (uint s = 0; s < SCORE_MATRICES; ++s) highest[e] = max(highest[e], scores[s][e]);
    excess = max(excess, highest[e] - peaks[e]);
  }
  if (subgroupAny(excess > HEADROOM)) raise_peaks(highest);

  UNROLL for (uint s = 0; s < SCORE_MATRICES; ++s) {
    UNROLL for (int e = 0; e < peaks.length(); ++e) scores[s][e] = exp2(scores[s][e] - peaks[e]);
    totals += scores[s];
    coopMatStore(HalfSumMatrix(scores[s]), tiles, OWN_AT + s * MATRIX_N / 8, OWN_PITCH, BY_ROWS);
  }
  subgroup_sync();
  UNROLL for (uint p = 0; p < TILE_POSITIONS; p += MATRIX_K) {
    LeftMatrix weights;
    coopMatLoad(weights, tiles, OWN_AT + p / 8, OWN_PITCH, BY_ROWS);
    UNROLL for (uint s = 0; s < SUM_MATRICES; ++s) {
      RightMatrix values;
      coopMatLoad(values, tiles, VALUES_AT + p * PITCH + s * MATRIX_N / 8, PITCH, BY_ROWS);
      sums[s] = coopMatMulAdd(weights, values, sums[s]);
    }
  }
}

void write_part() {
  totals = over_rows(totals, false);
  UNROLL for (int e = 0; e < peaks.length(); ++e) {
    float factor = 1.0 / totals[e];
    UNROLL for (uint s = 0; s < SUM_MATRICES; ++s) {
      write_query_result(OWN_QUERIES + row_of(e), s * MATRIX_N + column_of(e), sums[s][e] * factor);
    }
  }
}
