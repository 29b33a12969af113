// Joins two views value by value. The grid is (columns, tokens).
#version 450
#include "prelude.glsl"

layout(push_constant) uniform Push { ElementwiseArguments args; };

void main() {
  uint column = gl_GlobalInvocationID.x, token = gl_WorkGroupID.y;
  if (column >= args.width) return;
  float left = load_float(row_at(args.left, token, args.left_stride), column);
  float right = load_float(row_at(args.right, token, args.right_stride), column);
  Floats(row_at(args.result, token, args.result_stride)).at[column] =
      MODE == MODE_ADD ? left + right : activate(left) * right;
}
