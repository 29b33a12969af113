// Rounds activations to 8 bits. A unit of 32 becomes three vectors: two of signed bytes, then the
// floats (scale, sum of the first 16, sum of the last 16, sum of all). The sums are of the rounded
// values, so that a weight's zero point cancels exactly. Two neighbouring lanes take a unit.

struct Sixteen {
  vec4 quads[4];
};

Sixteen load_sixteen(Address address, uint index) {
  Sixteen x;
  UNROLL for (uint i = 0; i < 4; ++i) x.quads[i] = load_floats4(address, 4 * index + i);
  return x;
}

float sum_of_squares(Sixteen x) {
  vec4 sum = vec4(0);
  UNROLL for (uint i = 0; i < 4; ++i) sum += x.quads[i] * x.quads[i];
  return sum.x + sum.y + (sum.z + sum.w);
}

Sixteen times(Sixteen x, Sixteen factors) {
  UNROLL for (uint i = 0; i < 4; ++i) x.quads[i] *= factors.quads[i];
  return x;
}

// The bits of the greatest magnitude, and never of zero. Among integers a NaN wins, and so spreads.
uint peak_of(Sixteen x) {
  uvec4 peak = uvec4(floatBitsToUint(1e-30));
  UNROLL for (uint i = 0; i < 4; ++i) peak = max(peak, floatBitsToUint(abs(x.quads[i])));
  return max(max(peak.x, peak.y), max(peak.z, peak.w));
}

struct Rounded {
  uvec4 bytes;
  uvec4 summary;  // The unit's third vector; right in the first of its two lanes.
};

// Rounds x * factor.
Rounded quantize(Sixteen x, float factor) {
  uint peak = peak_of(x);
  float step = uintBitsToFloat(max(peak, subgroupShuffleXor(peak, 1))) * (1.0 / 127.0);

  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, with no slow conversion.
  const float rounder = 12582912.0;
  float inverse = 1.0 / step;
  Rounded rounded;
  int sum = 0;
  UNROLL for (uint i = 0; i < 4; ++i) {
    uvec4 q = floatBitsToUint(x.quads[i] * inverse + rounder);
    sum += int(q.x + q.y + q.z + q.w - 4 * floatBitsToUint(rounder));
    rounded.bytes[i] =
        bitfieldInsert(bitfieldInsert(q.x, q.y, 8, 8), bitfieldInsert(q.z, q.w, 8, 8), 16, 16);
  }
  vec2 sums = vec2(sum, subgroupShuffleXor(sum, 1));
  rounded.summary = floatBitsToUint(vec4(1, sums, sums.x + sums.y) * (step * factor));
  return rounded;
}
