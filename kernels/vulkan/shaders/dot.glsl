// The two inner steps of kernels that use no matrix unit, each with a plain twin.

// sum + the dot product of two sets of four signed bytes.
int dot4(uint a, uint b, int sum) {
#ifdef INTEGER_DOT
  return sum + dotPacked4x8EXT(int(a), int(b));
#else
  UNROLL for (uint i = 0; i < 4; ++i) sum += signed_byte(a, i) * signed_byte(b, i);
  return sum;
#endif
}

#ifdef DOT2
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912],
                  id = 6916) float mixed_dot2(f16vec2 a, f16vec2 b, float sum);
#endif

// sum + the dot product of two pairs of f16.
float dot2(uint a, uint b, float sum) {
#ifdef DOT2
  return mixed_dot2(unpackFloat2x16(a), unpackFloat2x16(b), sum);
#else
  vec2 x = unpackHalf2x16(a), y = unpackHalf2x16(b);
  return fma(x.y, y.y, fma(x.x, y.x, sum));
#endif
}

float dot8(uvec4 a, uvec4 b, float sum) {
  return dot2(a.w, b.w, dot2(a.z, b.z, dot2(a.y, b.y, dot2(a.x, b.x, sum))));
}
