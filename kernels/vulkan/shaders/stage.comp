// Norms a product's input and writes it in the form that the product reads. A workgroup a token.
#version 450
#include "prelude.glsl"
#include "quantize.glsl"

layout(push_constant) uniform Push { StageArguments args; };

const uint SIXTEENS = COLUMNS / 16;
const uint ROUNDS = DIVIDE_UP(SIXTEENS, THREADS);

shared float squares[SUBGROUPS];
shared uint peaks[SUBGROUPS];

// `index` counts sixteens from the first token's start.
void write_sixteen(uint index, bool exists, Sixteen x, float factor) {
  Words4 staged = Words4(args.staged);
  if (MODE == MODE_BYTES) {
    Rounded rounded = quantize(x, factor);
    if (exists) staged.at[index / 2 * 3 + index % 2] = rounded.bytes;
    if (exists && index % 2 == 0) staged.at[index / 2 * 3 + 2] = rounded.summary;
  } else if (exists && MODE == MODE_HALVES) {
    UNROLL for (uint i = 0; i < 2; ++i) {
      vec4 a = x.quads[2 * i] * factor, b = x.quads[2 * i + 1] * factor;
      staged.at[2 * index + i] =
          uvec4(packHalf2x16(a.xz), packHalf2x16(a.yw), packHalf2x16(b.xz), packHalf2x16(b.yw));
    }
  } else if (exists) {
    UNROLL for (uint i = 0; i < 4; ++i) {
      staged.at[4 * index + i] = floatBitsToUint(x.quads[i] * factor);
    }
  }
}

void main() {
  uint token = gl_WorkGroupID.x;
  Address source = row_at(args.source, token, args.source_stride);

  Sixteen x[ROUNDS];
  float total = 0;
  uint peak = 0;
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint index = r * THREADS + THREAD;
    x[r] = load_sixteen(source, min(index, SIXTEENS - 1));
    if (index < SIXTEENS) total += sum_of_squares(x[r]);
    if (HAS_NORM != 0) x[r] = times(x[r], load_sixteen(args.norm, min(index, SIXTEENS - 1)));
    peak = max(peak, peak_of(x[r]));
  }
  total = subgroupAdd(total);
  peak = subgroupMax(peak);
  if (LANE == 0) {
    squares[SUBGROUP_INDEX] = total;
    peaks[SUBGROUP_INDEX] = peak;
  }
  barrier();
  total = 0;
  UNROLL for (uint s = 0; s < SUBGROUPS; ++s) {
    total += squares[s];
    peak = max(peak, peaks[s]);
  }
  float factor = HAS_NORM != 0 ? inversesqrt(total / COLUMNS + args.epsilon) : 1.0;

  if (MODE == MODE_HALVES) {
    // The largest value becomes 2^14, whatever it was: f16 can then hold the row.
    float scale = uintBitsToFloat(peak) / 16384.0;
    Address scales = args.staged + Address(gl_NumWorkGroups.x) * (COLUMNS * 2);
    if (THREAD == 0) Floats(scales).at[token] = scale * factor;
    factor = 1.0 / scale;
  }
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint index = r * THREADS + THREAD;
    write_sixteen(token * SIXTEENS + index, index < SIXTEENS, x[r], factor);
  }
}
