// Rounds activations to 8 bits. A unit of 32 becomes three vectors: two of signed bytes, then the
// floats (scale, sum of the first 16, sum of the last 16, sum of all). The sums are of the rounded
// values, so that a weight's zero point cancels exactly. A thread takes a slice: half a unit, or a
// whole one if it cannot swap with its neighbour.

#ifdef NO_SUBGROUPS
#define SLICE_SIXTEENS 2u
#else
#define SLICE_SIXTEENS 1u
#endif
#define SLICE_QUADS (4u * SLICE_SIXTEENS)
#define SLICES (COLUMNS / (16u * SLICE_SIXTEENS))

STRUCT(Slice) {
  float4 quads[SLICE_QUADS];
};

// Threads past the last slice repeat it.
Slice load_slice(Address address, uint index) {
  Slice x;
  uint first = umin(index, SLICES - 1u) * SLICE_QUADS;
  UNROLL for (uint i = 0u; i < SLICE_QUADS; ++i) x.quads[i] = load_floats4(address, first + i);
  return x;
}

// Every kernel that norms a product's input adds up its squares in the same order, whatever its
// threads: each SUBGROUP slices, and then those SQUARE_SUMS sums in turn.
#define SQUARE_SUMS DIVIDE_UP(SLICES, SUBGROUP)

float squares_over_subgroup(Slice x, uint index) {
  PRECISE float4 sums = make_float4(0.0f);
  UNROLL for (uint i = 0u; i < SLICE_QUADS; ++i) sums = fma(x.quads[i], x.quads[i], sums);
  PRECISE float sum = sums.x + sums.y + (sums.z + sums.w);
  return team_sum(index < SLICES ? sum : 0.0f, SUBGROUP);
}

float norm_factor(float squares, float epsilon) {
  PRECISE float mean = fma(squares, 1.0f / to_float(COLUMNS), epsilon);
  return rsqrt(mean);
}

Slice times(Slice x, Slice factors) {
  UNROLL for (uint i = 0u; i < SLICE_QUADS; ++i) x.quads[i] *= factors.quads[i];
  return x;
}

// The bits of the greatest magnitude, and never of zero. Among integers a NaN wins, and so spreads.
uint peak_of(Slice x) {
  uint4 peak = make_uint4(as_uint(1e-30f));
  UNROLL for (uint i = 0u; i < SLICE_QUADS; ++i) peak = max(peak, as_uint4(fabs(x.quads[i])));
  return max(max(peak.x, peak.y), max(peak.z, peak.w));
}

STRUCT(Rounded) {
  uint4 bytes[SLICE_SIXTEENS];
  uint4 summary;  // The unit's third vector; right in the thread that has its first sixteen.
};

// Every thread of a subgroup must call it.
Rounded quantize(Slice x) {
  uint peak = peak_of(x);
  PRECISE float scale = as_float(max(peak, swap_word(peak, 1u))) * (1.0f / 127.0f);

  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, with no slow conversion.
  const float rounder = 12582912.0f;
  float inverse = 1.0f / scale, sums[SLICE_SIXTEENS];
  Rounded rounded;
  UNROLL for (uint s = 0u; s < SLICE_SIXTEENS; ++s) {
    uint words[4], sum = 0u;
    UNROLL for (uint i = 0u; i < 4u; ++i) {
      PRECISE float4 shifted = fma(x.quads[4u * s + i], make_float4(inverse), make_float4(rounder));
      uint4 q = as_uint4(shifted);
      sum += q.x + q.y + q.z + q.w - 4u * as_uint(rounder);
      words[i] =
          insert_bits(insert_bits(q.x, q.y, 8u, 8u), insert_bits(q.z, q.w, 8u, 8u), 16u, 16u);
    }
    rounded.bytes[s] = make_uint4(words[0], words[1], words[2], words[3]);
    sums[s] = to_float(to_int(sum));
  }
  float last = swap_float(sums[SLICE_SIXTEENS - 1u], 1u);
  PRECISE float4 summary = make_float4(1.0f, sums[0], last, sums[0] + last) * scale;
  rounded.summary = as_uint4(summary);
  return rounded;
}
