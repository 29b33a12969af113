// Flash attention's inner product without matrix units. Eight threads share PART_ROWS queries,
// each with every eighth piece of the head.

const uint OWN_PIECES = DIVIDE_UP(PADDED_PIECES, 8);
const uint RUN = 4;  // Positions between rescalings.

uvec4 queries[PART_ROWS * OWN_PIECES];
Piece sums[PART_ROWS * OWN_PIECES];
float peaks[PART_ROWS], totals[PART_ROWS];

uint own_query(uint q) { return FIRST_QUERY + THREAD / 8 * PART_ROWS + q; }
uint own_piece(uint i) { return i * 8 + THREAD % 8; }

uvec4 tile_piece(uint start, uint position, uint i) {
  return tiles[start + position * PITCH + min(own_piece(i), PADDED_PIECES - 1)];
}

void start_part() {
  UNROLL for (uint n = 0; n < PART_ROWS * OWN_PIECES; ++n) {
    uint q = n / OWN_PIECES, piece = own_piece(n % OWN_PIECES);
    queries[n] = uvec4(0);
    if (piece < PADDED_PIECES) queries[n] = load_words4(args.scratch, query_at(own_query(q)) + piece);
    sums[n] = Piece(vec4(0), vec4(0));
    peaks[q] = NO_PEAK;
    totals[q] = 0;
  }
}

void attend_to_tile(uint base, bool masked) {
  [[dont_unroll]] for (uint first = 0; first < TILE_POSITIONS; first += RUN) {
    UNROLL for (uint q = 0; q < PART_ROWS; ++q) {
      float scores[RUN], peak = peaks[q];
      UNROLL for (uint u = 0; u < RUN; ++u) {
        float sum = 0;
        UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
          sum = dot8(queries[q * OWN_PIECES + i], tile_piece(0, first + u, i), sum);
        }
        sum = team_sum(sum, 8);
        scores[u] = !masked || sees(own_query(q), base + first + u) ? sum : NO_SCORE;
        peak = max(peak, scores[u]);
      }
      float factor = exp2(peaks[q] - peak);
      peaks[q] = peak;
      totals[q] *= factor;
      UNROLL for (uint u = 0; u < RUN; ++u) totals[q] += scores[u] = exp2(scores[u] - peak);
      UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
        Piece sum = sums[q * OWN_PIECES + i];
        sum = Piece(sum.low * factor, sum.high * factor);
        UNROLL for (uint u = 0; u < RUN; ++u) {
          Piece value = decode_piece(F16, PieceBits(tile_piece(VALUES_AT, first + u, i), uvec4(0)));
          sum = Piece(sum.low + scores[u] * value.low, sum.high + scores[u] * value.high);
        }
        sums[q * OWN_PIECES + i] = sum;
      }
    }
  }
}

void write_part() {
  UNROLL for (uint n = 0; n < PART_ROWS * OWN_PIECES; ++n) {
    uint q = n / OWN_PIECES, index = own_piece(n % OWN_PIECES) * 8;
    UNROLL for (uint i = 0; i < 4; ++i) {
      write_query_result(own_query(q), index + i, sums[n].low[i] / totals[q]);
      write_query_result(own_query(q), index + i + 4, sums[n].high[i] / totals[q]);
    }
  }
}
