// A gemm's operands as signed bytes. Tokens are as quantize.glsl has them; a unit of weights is two
// vectors of bytes less their zero point, then the floats (scale, scale, offset).

void store_weights(uint at, BlockBits block, UnitBits bits, uint row, uint j) {
  Unit unit = decode_unit(block, bits, row, j);
  UNROLL for (uint v = 0; v < 2; ++v) {
    uvec4 q = uvec4(unit.q[4 * v], unit.q[4 * v + 1], unit.q[4 * v + 2], unit.q[4 * v + 3]);
    // Going by way of 128 + q keeps a byte from borrowing from the next.
    if (ZERO_POINT != 0) q = (q + (128 - ZERO_POINT) * 0x01010101u) ^ 0x80808080u;
    tiles[at + v] = q;
  }
  tiles[at + 2] = floatBitsToUint(vec4(unit.scale[0], unit.scale[1], unit.offset, 0));
}

float token_scale(uint token) { return 1.0; }

// What a thread holds of a row at a time, and the vectors that it takes.
struct Operand {
  uvec4 first;
  uvec4 second;
  vec4 floats;
};
const uint OPERAND_VECTORS = 3;

Operand load_operand(uint at) {
  return Operand(tiles[at], tiles[at + 1], uintBitsToFloat(tiles[at + 2]));
}

float add_product(float sum, Operand weights, Operand token) {
  int low = 0;
  UNROLL for (uint k = 0; k < 4; ++k) low = dot4(weights.first[k], token.first[k], low);
  int high = HAS_TWO_SCALES ? 0 : low;
  UNROLL for (uint k = 0; k < 4; ++k) high = dot4(weights.second[k], token.second[k], high);
  float scaled = float(high) * weights.floats.y;
  if (HAS_TWO_SCALES) scaled += float(low) * weights.floats.x;
  sum += scaled * token.floats.x;
  return HAS_OFFSET ? sum + weights.floats.z * token.floats.w : sum;
}
