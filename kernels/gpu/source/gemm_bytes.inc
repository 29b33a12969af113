// A gemm's operands as signed bytes. Tokens are as quantize.inc has them; a unit of weights is two
// vectors of bytes less their zero point, then the floats (scale, scale, offset, offset).

void store_weights(Thread me, uint at, Address header, BlockBits block, UnitBits bits, uint j) {
  Unit unit = decode_unit(header, block, bits, j);
  UNROLL for (uint v = 0u; v < 2u; ++v) {
    uint4 q = sixteen_of(unit, v);
    // Going by way of 128 + q keeps a byte from borrowing from the next.
    if (ZERO_POINT != 0u) q = (q + (128u - ZERO_POINT) * 0x01010101u) ^ 0x80808080u;
    group.tiles[at + v] = q;
  }
  group.tiles[at + 2u] =
      as_uint4(make_float4(unit.scale[0], unit.scale[1], unit.offset[0], unit.offset[1]));
}

// What a thread holds of a row at a time, and the vectors that it takes.
STRUCT(Operand) {
  uint4 first;
  uint4 second;
  float4 floats;
};
#define OPERAND_VECTORS 3u

Operand load_operand(Thread me, uint at) {
  Operand operand = {group.tiles[at], group.tiles[at + 1u], as_float4(group.tiles[at + 2u])};
  return operand;
}

float add_product(float sum, Operand weights, Operand token) {
  int low = dot16(weights.first, token.first, 0);
  int high = dot16(weights.second, token.second, HAS_TWO_SCALES ? 0 : low);
  float scaled = to_float(high) * weights.floats.y;
  if (HAS_TWO_SCALES) scaled += to_float(low) * weights.floats.x;
  sum += scaled * token.floats.x;
  float2 sixteens = make_float2(token.floats.y, token.floats.z);
  if (HAS_TWO_OFFSETS) return sum + dot(last_pair(weights.floats), sixteens);
  return HAS_OFFSET ? sum + weights.floats.z * token.floats.w : sum;
}
