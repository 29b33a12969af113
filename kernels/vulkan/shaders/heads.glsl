// Norms and rotates a step's heads on their way into `heads`, a shared array of floats.

const uint QUERY = 0, KEY = 1, VALUE = 2;
const uint HEAD_ROUNDS = DIVIDE_UP(HEAD_SIZE, SUBGROUP);

// A GPU's sine is only good near zero. The first two parts of 2 pi have so few bits that their
// products with the turns are exact.
float reduce_angle(float angle) {
  float turns = roundEven(angle * 0.15915494);
  precise float rest = angle - turns * 6.28125 - turns * 0.0019378662109375 + turns * 2.5590313e-6;
  return rest;
}

// One subgroup makes one head, at heads[start].
void prepare_head(uint kind, uint token, uint head, uint position, uint start) {
  Address source = kind == QUERY ? row_at(args.query, token, QUERY_STRIDE)
                   : kind == KEY ? row_at(args.key, token, KEY_STRIDE)
                                 : row_at(args.value, token, VALUE_STRIDE);
  source += head * HEAD_SIZE * 4;
  bool normed = (kind == QUERY && HAS_NORM != 0) || (kind == KEY && HAS_KEY_NORM != 0);
  Address weights = kind == QUERY ? args.query_norm : args.key_norm;

  // The norm's one factor commutes with the rotation, so no load has to wait for it.
  float values[HEAD_ROUNDS], squares = 0;
  UNROLL for (uint r = 0; r < HEAD_ROUNDS; ++r) {
    uint i = min(r * SUBGROUP + LANE, HEAD_SIZE - 1);
    bool rotated = r * SUBGROUP < 2 * ROTATED_PAIRS && kind != VALUE && i < 2 * ROTATED_PAIRS;
    bool second = HALF_SPLIT != 0 ? i >= ROTATED_PAIRS : i % 2 == 1;
    uint pair = !rotated ? 0 : HALF_SPLIT == 0 ? i / 2 : second ? i - ROTATED_PAIRS : i;
    uint other = !rotated ? i : HALF_SPLIT == 0 ? i ^ 1 : second ? pair : i + ROTATED_PAIRS;
    vec2 x = vec2(load_float(source, i), load_float(source, other));
    if (r * SUBGROUP + LANE < HEAD_SIZE) squares += x.x * x.x;
    if (normed) x *= vec2(load_float(weights, i), load_float(weights, other));
    values[r] = x.x;
    if (r * SUBGROUP >= 2 * ROTATED_PAIRS) continue;
    precise float angle = float(position) * load_float(args.frequencies, pair);
    float near = reduce_angle(angle);
    if (rotated) values[r] = args.magnitude * (x.x * cos(near) + (second ? x.y : -x.y) * sin(near));
  }
  float factor = kind == QUERY ? args.scale : 1.0;
  float epsilon = kind == QUERY ? args.query_epsilon : args.key_epsilon;
  if (normed) factor *= inversesqrt(subgroupAdd(squares) / HEAD_SIZE + epsilon);
  UNROLL for (uint r = 0; r < HEAD_ROUNDS; ++r) {
    uint i = r * SUBGROUP + LANE;
    if (i < HEAD_SIZE) heads[start + i] = values[r] * factor;
  }
}

Piece head_piece(uint start, uint piece) {
  uint at = start + piece * 8;
  return Piece(vec4(heads[at], heads[at + 1], heads[at + 2], heads[at + 3]),
               vec4(heads[at + 4], heads[at + 5], heads[at + 6], heads[at + 7]));
}
