// The two inner steps of kernels that use no matrix unit, each with a plain twin.

// sum + the dot product of two sets of four signed bytes.
int dot4(uint a, uint b, int sum) {
#if defined(INTEGER_DOT) && !defined(NO_NATIVE_DOT4)
  return native_dot4(a, b, sum);
#else
  UNROLL for (uint i = 0u; i < 4u; ++i) sum += signed_byte(a, i) * signed_byte(b, i);
  return sum;
#endif
}

int dot16(uint4 a, uint4 b, int sum) {
  return dot4(a.w, b.w, dot4(a.z, b.z, dot4(a.y, b.y, dot4(a.x, b.x, sum))));
}

// sum + the dot product of two pairs of f16.
float dot2(uint a, uint b, float sum) {
#ifdef DOT2
  return native_dot2(a, b, sum);
#else
  float2 x = unpack_halves(a), y = unpack_halves(b);
  return x.y * y.y + (x.x * y.x + sum);
#endif
}

float dot8(uint4 a, uint4 b, float sum) {
#ifdef UNPACKS_EIGHT
  float8 products = unpack_eight_halves(a) * unpack_eight_halves(b);
  return sum + dot(products.lo + products.hi, make_float4(1.0f));
#else
  return dot2(a.w, b.w, dot2(a.z, b.z, dot2(a.y, b.y, dot2(a.x, b.x, sum))));
#endif
}
