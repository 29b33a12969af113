// Rounds activations to 8 bits. A unit of 32 becomes three vectors: two of signed bytes, then the
// floats (scale, sum of the first 16, sum of the last 16, sum of all). The sums are of the rounded
// values, so that a weight's zero point cancels exactly.

struct QuantizedQuad {
  uint bytes;
  uvec4 summary;  // The unit's third vector; right in the first of its eight lanes.
};

// Eight neighbouring lanes pass a unit's quads in order.
QuantizedQuad quantize(vec4 x) {
  uvec4 sizes = floatBitsToUint(x) & 0x7FFFFFFFu;  // As integers, so that a NaN wins and spreads.
  uint peak = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
  UNROLL for (uint bit = 1; bit < 8; bit *= 2) peak = max(peak, subgroupShuffleXor(peak, bit));
  float scale = uintBitsToFloat(max(peak, floatBitsToUint(1e-30))) * (1.0 / 127.0);

  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, with no slow conversion.
  const float rounder = 12582912.0;
  uvec4 q = floatBitsToUint(x * (1.0 / scale) + rounder);
  int sum = int(q.x + q.y + q.z + q.w - 4 * floatBitsToUint(rounder));
  UNROLL for (uint bit = 1; bit < 4; bit *= 2) sum += subgroupShuffleXor(sum, bit);
  vec2 sums = vec2(sum, subgroupShuffleXor(sum, 4)) * scale;

  q &= 0xFFu;
  return QuantizedQuad(q.x | q.y << 8 | q.z << 16 | q.w << 24,
                       floatBitsToUint(vec4(scale, sums, sums.x + sums.y)));
}
