// Looks up each token's row. The grid is (units, tokens).
#version 450
#include "prelude.glsl"

layout(push_constant) uniform Push { GetRowsArguments args; };

void main() {
  uint unit = gl_GlobalInvocationID.x, token = gl_WorkGroupID.y;
  if (unit >= COLUMNS / UNIT_COLUMNS) return;
  uint row = load_word(args.step, 1 + token);
  Address tile = args.table + Address(row / 8) * TILE_BYTES;
  UnitBits bits = fetch_unit(tile, row % 8, unit);
  Unit weights = decode_unit(fetch_block(tile, row % 8, unit), bits, row % 8, unit % 8);
  FloatUnit floats = decode_floats(bits);

  Floats4 results = Floats4(row_at(args.result, token, args.result_stride));
  UNROLL for (uint k = 0; k < UNIT_COLUMNS / 4; ++k) {
    vec4 quad;
    UNROLL for (uint i = 0; i < 4; ++i) {
      quad[i] = QUANTIZED ? weight_of(weights, 4 * k + i) : floats.weight[4 * k + i];
    }
    results.at[unit * (UNIT_COLUMNS / 4) + k] = quad;
  }
}
