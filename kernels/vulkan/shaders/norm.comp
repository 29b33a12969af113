// RMS norm over runs of COLUMNS values, then silu(gate) if there is one. A subgroup takes a run;
// the grid is (runs, tokens).
#version 450
#include "prelude.glsl"

layout(push_constant) uniform Push { NormArguments args; };

void main() {
  uint run = gl_WorkGroupID.x * SUBGROUPS + SUBGROUP_INDEX, token = gl_WorkGroupID.y;
  if (run >= args.runs) return;
  Address source = row_at(args.source, token, args.source_stride);
  uint start = run * COLUMNS;

  float squares = 0;
  for (uint i = LANE; i < COLUMNS; i += SUBGROUP) {
    float x = load_float(source, start + i);
    squares += x * x;
  }
  float factor = inversesqrt(subgroupAdd(squares) / COLUMNS + args.epsilon);
  for (uint i = LANE; i < COLUMNS; i += SUBGROUP) {
    float y = load_float(source, start + i) * factor * load_float(args.weights, i);
    if (HAS_GATE != 0) y *= silu(load_float(row_at(args.gate, token, args.gate_stride), start + i));
    Floats(row_at(args.result, token, args.result_stride)).at[start + i] = y;
  }
}
