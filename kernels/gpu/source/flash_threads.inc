// Flash attention's inner product without matrix units. LANES threads share PART_ROWS queries,
// and take the pieces of a head in turn.

#define OWN_PIECES DIVIDE_UP(PADDED_PIECES, LANES)
#define OWN_SUMS DIVIDE_UP(PART_PIECES, LANES)
#define RUN 4u  // Positions between rescalings.

PART {
  uint4 queries[PART_ROWS * OWN_PIECES];
  Piece sums[PART_ROWS * OWN_SUMS];
  float peaks[PART_ROWS];
  float totals[PART_ROWS];
} NAMED(part);

uint own_query(Thread me, uint q) { return FIRST_QUERY + THREAD / LANES * PART_ROWS + q; }
uint own_piece(uint i) { return i * LANES + THREAD % LANES; }

uint4 key_piece(Thread me, uint position, uint i) {
  return group.tiles[position * PITCH + umin(own_piece(i), PADDED_PIECES - 1u)];
}

uint4 value_piece(Thread me, uint position, uint i) {
  return group.tiles[VALUES_AT + position * VALUE_PITCH + umin(own_piece(i), PART_PIECES - 1u)];
}

void start_part(Thread me) {
  UNROLL for (uint n = 0u; n < PART_ROWS * OWN_PIECES; ++n) {
    uint q = n / OWN_PIECES, piece = own_piece(n % OWN_PIECES);
    uint at = own_query_at(me, own_query(me, q));
    part.queries[n] =
        piece < PADDED_PIECES ? load_words4(args.scratch, at + piece) : make_uint4(0u);
    part.peaks[q] = NO_PEAK;
    part.totals[q] = 0.0f;
  }
  UNROLL for (uint n = 0u; n < PART_ROWS * OWN_SUMS; ++n) part.sums[n] = zero_piece();
}

void attend_to_tile(Thread me, uint base, bool masked) {
  ROLLED for (uint first = 0u; first < TILE_POSITIONS; first += RUN) {
    UNROLL for (uint q = 0u; q < PART_ROWS; ++q) {
      float scores[RUN], peak = part.peaks[q];
      UNROLL for (uint u = 0u; u < RUN; ++u) {
        float sum = 0.0f;
        UNROLL for (uint i = 0u; i < OWN_PIECES; ++i) {
          sum = dot8(part.queries[q * OWN_PIECES + i], key_piece(me, first + u, i), sum);
        }
        sum = team_sum(sum, LANES);
        scores[u] = !masked || sees(me, own_query(me, q), base + first + u) ? sum : NO_SCORE;
        peak = fmax(peak, scores[u]);
      }
      float factor = rescaling(part.peaks[q], peak);
      part.peaks[q] = peak;
      part.totals[q] *= factor;
      UNROLL for (uint u = 0u; u < RUN; ++u) {
        scores[u] = native_exp2(scores[u] - peak);
        part.totals[q] += scores[u];
      }
      UNROLL for (uint i = 0u; i < OWN_SUMS; ++i) {
        Piece sum = scaled(part.sums[q * OWN_SUMS + i], factor);
        UNROLL for (uint u = 0u; u < RUN; ++u) {
          sum = add_scaled(sum, scores[u], piece_of(value_piece(me, first + u, i)));
        }
        part.sums[q * OWN_SUMS + i] = sum;
      }
    }
  }
}

void write_part(Thread me) {
  UNROLL for (uint n = 0u; n < PART_ROWS * OWN_SUMS; ++n) {
    uint q = n / OWN_SUMS, index = own_piece(n % OWN_SUMS) * 8u;
    float total = with_sink(me, head_of(own_query(me, q)), part.peaks[q], part.totals[q]);
    Piece mean = scaled(part.sums[n], 1.0f / total);
    UNROLL for (uint i = 0u; i < 4u; ++i) {
      write_query_result(me, own_query(me, q), index + i, float_of(mean.low, i));
      write_query_result(me, own_query(me, q), index + i + 4u, float_of(mean.high, i));
    }
  }
}
