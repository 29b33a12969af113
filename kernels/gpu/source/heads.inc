// Norms and rotates a step's heads on their way into `group.heads`, an array of floats.

FIXED QUERY = 0u;
FIXED KEY = 1u;
FIXED VALUE = 2u;
#define HEAD_ROUNDS DIVIDE_UP(HEAD_SIZE, SUBGROUP)
// Loads are in flight together within a run. Narrow subgroups would unroll it too far.
#define RUN_ROUNDS (SUBGROUP >= 32u ? HEAD_ROUNDS : 4u)

// A GPU's sine is only good near zero. The first two parts of 2 pi have so few bits that their
// products with the turns are exact.
float reduce_angle(float angle) {
  float turns = rint(angle * 0.15915494f);
  PRECISE float rest = fma(turns, -0.0019378662109375f, fma(turns, -6.28125f, angle));
  return fma(turns, 2.5590313e-6f, rest);
}

// One subgroup makes one head, at heads[start].
void prepare_head(Thread me, uint kind, uint token, uint head, uint position, uint start) {
  Address queries = row_at(args.query, token, QUERY_STRIDE);
  Address keys = row_at(args.key, token, KEY_STRIDE);
  Address values = row_at(args.value, token, VALUE_STRIDE);
  Address source = (kind == QUERY ? queries : kind == KEY ? keys : values) + head * HEAD_SIZE * 4u;
  bool normed = (kind == QUERY && HAS_NORM != 0u) || (kind == KEY && HAS_KEY_NORM != 0u);
  Address weights = args.key_norm;
  float epsilon = args.key_epsilon, factor = 1.0f;
  if (kind == QUERY) {
    weights = args.query_norm;
    epsilon = args.query_epsilon;
    factor = args.scale;
  }

  // The norm's one factor commutes with the rotation, so no load has to wait for it.
  PRECISE float squares = 0.0f;
  for (uint first = 0u; first < HEAD_ROUNDS; first += RUN_ROUNDS) {
    UNROLL for (uint n = 0u; n < RUN_ROUNDS; ++n) {
      uint r = first + n;
      uint i = umin(r * SUBGROUP + LANE, HEAD_SIZE - 1u);
      bool rotated = r * SUBGROUP < 2u * ROTATED_PAIRS && kind != VALUE && i < 2u * ROTATED_PAIRS;
      bool second = HALF_SPLIT != 0u ? i >= ROTATED_PAIRS : i % 2u == 1u;
      uint pair = !rotated ? 0u : HALF_SPLIT == 0u ? i / 2u : second ? i - ROTATED_PAIRS : i;
      uint other = !rotated ? i : HALF_SPLIT == 0u ? i ^ 1u : second ? pair : i + ROTATED_PAIRS;
      float2 x = make_float2(load_float(source, i), load_float(source, other));
      if (r * SUBGROUP + LANE < HEAD_SIZE) squares = fma(x.x, x.x, squares);
      if (normed) x *= make_float2(load_float(weights, i), load_float(weights, other));
      if (r * SUBGROUP < 2u * ROTATED_PAIRS) {
        PRECISE float whole_angle = to_float(position) * load_float(args.frequencies, pair);
        float angle = reduce_angle(whole_angle), across = second ? x.y : -x.y;
        float cosine = native_cos(angle), sine = native_sin(angle);
        PRECISE float turned = args.magnitude * fma(x.x, cosine, across * sine);
        if (rotated) x.x = turned;
      }
      if (r * SUBGROUP + LANE < HEAD_SIZE) group.heads[start + i] = x.x;
    }
  }
  if (normed) factor *= rsqrt(subgroup_sum(squares) / to_float(HEAD_SIZE) + epsilon);
  for (uint r = 0u; r < HEAD_ROUNDS; ++r) {
    if (r * SUBGROUP + LANE < HEAD_SIZE) group.heads[start + r * SUBGROUP + LANE] *= factor;
  }
}

float4 head_quad(Thread me, uint at) {
  return make_float4(group.heads[at], group.heads[at + 1u],
                     group.heads[at + 2u], group.heads[at + 3u]);
}

Piece head_piece(Thread me, uint start, uint piece) {
  return make_piece(head_quad(me, start + piece * 8u), head_quad(me, start + piece * 8u + 4u));
}

void append_piece(Thread me, Address cache, uint format, uint entry, uint head, uint start,
                  uint piece) {
  float2 reach = make_float2(0.0f);
  if (format != F16 && format != F32) {
    UNROLL for (uint i = 0u; i < 32u; i += 4u) {
      float4 values = head_quad(me, start + piece / 4u * 32u + i);
      reach = fmax(reach, make_float2(greatest_of(values), greatest_of(-values)));
    }
  }
  store_piece(cache, format, entry, head, piece, head_piece(me, start, piece), reach);
}
