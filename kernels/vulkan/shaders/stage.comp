// Norms a product's input and writes it in the form that the product reads. A workgroup a token.
#version 450
#include "prelude.glsl"
#include "quantize.glsl"

layout(push_constant) uniform Push { StageArguments args; };

const uint QUADS = COLUMNS / 4;
const uint ROUNDS = DIVIDE_UP(QUADS, THREADS);

shared vec2 totals[SUBGROUPS];

void main() {
  uint token = gl_WorkGroupID.x;
  Address source = row_at(args.source, token, args.source_stride);

  vec4 x[ROUNDS];
  float squares = 0, peak = 1e-30;
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint quad = r * THREADS + THREAD;
    x[r] = quad < QUADS ? load_floats4(source, quad) : vec4(0);
    squares += dot(x[r], x[r]);
    if (HAS_NORM != 0) x[r] *= load_floats4(args.norm, min(quad, QUADS - 1));
    peak = max(peak, max(max(abs(x[r].x), abs(x[r].y)), max(abs(x[r].z), abs(x[r].w))));
  }
  vec2 total = vec2(subgroupAdd(squares), subgroupMax(peak));
  if (LANE == 0) totals[SUBGROUP_INDEX] = total;
  barrier();
  total = vec2(0);
  UNROLL for (uint s = 0; s < SUBGROUPS; ++s) {
    total = vec2(total.x + totals[s].x, max(total.y, totals[s].y));
  }
  float factor = HAS_NORM != 0 ? inversesqrt(total.x / COLUMNS + args.epsilon) : 1.0;

  if (MODE == MODE_HALVES) {
    // The largest value becomes 2^14, whatever it was: f16 can then hold the row.
    float scale = total.y / 16384.0;
    Address scales = args.staged + Address(gl_NumWorkGroups.x) * (COLUMNS * 2);
    if (THREAD == 0) Floats(scales).at[token] = scale * factor;
    factor = 1.0 / scale;
  }
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint quad = r * THREADS + THREAD, index = token * QUADS + quad;
    vec4 value = x[r] * factor;
    if (MODE == MODE_BYTES) {
      QuantizedQuad rounded = quantize(value);
      if (quad < QUADS) Words(args.staged).at[index / 8 * 12 + quad % 8] = rounded.bytes;
      if (quad < QUADS && quad % 8 == 0) Words4(args.staged).at[index / 8 * 3 + 2] = rounded.summary;
    } else if (quad < QUADS && MODE == MODE_HALVES) {
      Words2(args.staged).at[index] = uvec2(packHalf2x16(value.xz), packHalf2x16(value.yw));
    } else if (quad < QUADS) {
      Floats4(args.staged).at[index] = value;
    }
  }
}
