// What gemv.kernel and multi_gemv.kernel must do alike, so that a token gets the same bits from
// both. Every float step is spelled out, which leaves a compiler no choice of what to fuse.
//
// A weight row is cut into chunks of CHUNK_UNITS units, and its product is added up in this order:
//   1. each chunk from zero, unit by unit;
//   2. for each of LANES lanes, chunks lane, lane + LANES and so on;
//   3. each SUM_LANES neighbouring lanes, by a tree;
//   4. those trees, in turn.
// The norm's factor comes last. The kernel has `group.vectors` and `group.squares`.

#define CHUNKS DIVIDE_UP(UNITS, CHUNK_UNITS)
#define SUM_LANES (SUBGROUP >= 32u ? 4u : SUBGROUP >= 16u ? 2u : 1u)
#define UNIT_VECTORS (QUANTIZED ? 3u : 2u)  // Of an input that prepare_input.kernel wrote.

// In shared memory, a chunk of input is two vectors for each unit, and then what the format needs
// of each unit's summary. An odd length spreads neighbouring chunks over banks.
#define SUMMARY_FLOATS (QUANTIZED ? 2u * UNIT_SCALES : 0u)
#define CHUNK_VECTORS ((2u * CHUNK_UNITS + DIVIDE_UP(CHUNK_UNITS * SUMMARY_FLOATS, 4u)) | 1u)

STRUCT(InputUnit) {
  uint4 first;
  uint4 second;
  float4 summary;  // See quantize.inc.
};

// Puts vector `index` of a unit into the input that starts at `start` in shared memory.
void keep_vector(Thread me, uint start, uint unit, uint index, uint4 vector) {
  uint chunk_at = start + unit / CHUNK_UNITS * CHUNK_VECTORS, u = unit % CHUNK_UNITS;
  uint summary_at = chunk_at + 2u * CHUNK_UNITS + u * SUMMARY_FLOATS / 4u;
  if (index < 2u || SUMMARY_FLOATS == 4u) {
    group.vectors[index < 2u ? chunk_at + 2u * u + index : summary_at] = as_float4(vector);
  } else {
    SHARED_FLOAT(group.vectors, summary_at * 4u + u % 2u * 2u) = as_float(vector.x);
    SHARED_FLOAT(group.vectors, summary_at * 4u + u % 2u * 2u + 1u) = as_float(vector.w);
  }
}

InputUnit kept_unit(Thread me, uint chunk_at, uint u) {
  InputUnit x = {as_uint4(group.vectors[chunk_at + 2u * u]),
                 as_uint4(group.vectors[chunk_at + 2u * u + 1u]), make_float4(0.0f)};
  if (QUANTIZED) x.summary = group.vectors[chunk_at + 2u * CHUNK_UNITS + u * SUMMARY_FLOATS / 4u];
  if (SUMMARY_FLOATS == 2u) {  // Only the scale and the sum of all are there.
    float2 kept = u % 2u == 0u ? first_pair(x.summary) : last_pair(x.summary);
    x.summary = make_float4(kept.x, 0.0f, 0.0f, kept.y);
  }
  return x;
}

// Weighs and rounds slice `index` of a token into shared memory. Every thread of a subgroup must
// call it, with neighbouring slices.
void prepare_slice(Thread me, uint token, uint start, uint index, Slice x, Slice norm) {
  if (HAS_NORM != 0u) {
    float squares = squares_over_subgroup(x, index);
    if (LANE == 0u) group.squares[token * SQUARE_SUMS + index / SUBGROUP] = squares;
    x = times(x, norm);
  }
  if (QUANTIZED) {
    Rounded rounded = quantize(x);
    UNROLL for (uint s = 0u; s < SLICE_SIXTEENS; ++s) {
      uint sixteen = index * SLICE_SIXTEENS + s, unit = sixteen / 2u;
      if (index < SLICES) keep_vector(me, start, unit, sixteen % 2u, rounded.bytes[s]);
      if (index < SLICES && sixteen % 2u == 0u) keep_vector(me, start, unit, 2u, rounded.summary);
    }
  } else if (index < SLICES) {
    UNROLL for (uint i = 0u; i < SLICE_QUADS; ++i) {
      keep_vector(me, start, index * (SLICE_QUADS / 2u) + i / 2u, i % 2u, as_uint4(x.quads[i]));
    }
  }
}

// Of a token whose slices were all prepared here.
float own_norm_factor(Thread me, uint token) {
  PRECISE float squares = 0.0f;
  UNROLL for (uint s = 0u; s < SQUARE_SUMS; ++s) squares += group.squares[token * SQUARE_SUMS + s];
  return norm_factor(squares, args.epsilon);
}

// The product of a sixteen or a whole unit, without the weights' scale. `total` is the input's sum.
float scaled_dot(int product, float input_scale, float total) {
  PRECISE float scaled = to_float(product) * input_scale;
  if (ZERO_POINT != 0u) scaled = fma(-to_float(ZERO_POINT), total, scaled);
  return scaled;
}

// `w` is the weights' unit if they are quantized, and `floats` if not.
float add_unit(float so_far, Unit w, FloatUnit floats, InputUnit x) {
  PRECISE float sum = so_far;
  if (!QUANTIZED) {
    UNROLL for (uint i = 0u; i < 8u; ++i) {
      sum = fma(floats.weight[i], as_float(word_of(i < 4u ? x.first : x.second, i % 4u)), sum);
    }
    return sum;
  }
  int low = dot16(sixteen_of(w, 0u), x.first, 0);
  int high = dot16(sixteen_of(w, 1u), x.second, HAS_TWO_SCALES ? 0 : low);
  float4 summary = x.summary;
  sum = fma(w.scale[1], scaled_dot(high, summary.x, HAS_TWO_SCALES ? summary.z : summary.w), sum);
  if (HAS_TWO_SCALES) sum = fma(w.scale[0], scaled_dot(low, summary.x, summary.y), sum);
  if (HAS_TWO_OFFSETS) sum = fma(w.offset[1], summary.z, fma(w.offset[0], summary.y, sum));
  if (HAS_OFFSET) sum = fma(w.offset[0], summary.w, sum);
  return sum;
}

bool is_unit(uint unit) { return UNITS % CHUNK_UNITS == 0u || unit < UNITS; }

// Unit u of a chunk's place in its block.
uint place_in_block(uint chunk, uint u) {
  return CHUNK_UNITS == 8u ? u : chunk * CHUNK_UNITS % 8u + u;
}
