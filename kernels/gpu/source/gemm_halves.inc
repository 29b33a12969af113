// A gemm's operands as f16, each four in the order 0, 2, 1, 3.

// Bytes 0 and 2 of `bytes`, as weights.
uint decode_pair(uint bytes, float scale, float offset) {
  // A signed byte q under these bits is the f16 1152 + q.
  uint pair = (bytes & 0x00FF00FFu) ^ 0x64806480u;
  float zero = 1152.0f + to_float(ZERO_POINT);
#ifdef MATRICES
  return rescale_halves(pair, zero, scale, offset);
#else
  return pack_halves((unpack_halves(pair) - zero) * scale + offset);
#endif
}

void store_weights(Thread me, uint at, Address header, BlockBits block, UnitBits bits, uint j) {
  uint pairs[4];
  if (QUANTIZED) {
    Unit unit = decode_unit(header, block, bits, j);
    UNROLL for (uint v = 0u; v < 4u; ++v) {
      UNROLL for (uint i = 0u; i < 4u; ++i) {
        uint bytes = unit.q[2u * v + i / 2u] >> (i % 2u * 8u);
        pairs[i] = decode_pair(bytes, unit.scale[v / 2u], unit.offset[v / 2u]);
      }
      group.tiles[at + v] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
  } else if (FORMAT == F16) {
    group.tiles[at] = bits.low;
  } else {
    FloatUnit unit = decode_floats(bits);
    UNROLL for (uint i = 0u; i < 4u; ++i) {
      uint first = i / 2u * 4u + i % 2u;
      pairs[i] = pack_halves(make_float2(unit.weight[first], unit.weight[first + 2u]));
    }
    group.tiles[at] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
  }
}

// What a thread holds of a row at a time, and the vectors that it takes.
#define Operand uint4
#define OPERAND_VECTORS 1u
Operand load_operand(Thread me, uint at) { return group.tiles[at]; }
float add_product(float sum, Operand weights, Operand token) { return dot8(weights, token, sum); }
