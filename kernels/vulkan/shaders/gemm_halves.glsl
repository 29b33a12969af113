// A gemm's operands as f16, each four in the order 0, 2, 1, 3.

// Bytes 0 and 2 of `quad`, as weights.
uint decode_pair(uint quad, float scale, float offset) {
  // A signed byte q under these bits is the f16 1152 + q.
  uint pair = (quad & 0x00FF00FFu) ^ 0x64806480u;
  const float zero = 1152.0 + ZERO_POINT;
#ifdef COOPMAT
  precise f16vec2 q = unpackFloat2x16(pair) - float16_t(zero);
  return packFloat2x16(HAS_OFFSET ? fma(q, f16vec2(scale), f16vec2(offset)) : q * float16_t(scale));
#else
  return packHalf2x16((unpackHalf2x16(pair) - zero) * scale + offset);
#endif
}

void store_weights(uint at, BlockBits block, UnitBits bits, uint row, uint j) {
  uvec4 pairs = bits.low;
  if (QUANTIZED) {
    Unit unit = decode_unit(block, bits, row, j);
    UNROLL for (uint v = 0; v < 4; ++v) {
      UNROLL for (uint i = 0; i < 4; ++i) {
        pairs[i] = decode_pair(unit.q[2 * v + i / 2] >> (i % 2 * 8), unit.scale[v / 2], unit.offset);
      }
      tiles[at + v] = pairs;
    }
    return;
  }
  if (FORMAT != F16) {
    FloatUnit unit = decode_floats(bits);
    UNROLL for (uint i = 0; i < 4; ++i) {
      uint first = i / 2 * 4 + i % 2;
      pairs[i] = packHalf2x16(vec2(unit.weight[first], unit.weight[first + 2]));
    }
  }
  tiles[at] = pairs;
}

float token_scale(uint token) {
  return load_float(args.source + Address(args.tokens) * (COLUMNS * 2), token);
}

// What a thread holds of a row at a time, and the vectors that it takes.
#define Operand uvec4
const uint OPERAND_VECTORS = 1;
Operand load_operand(uint at) { return tiles[at]; }
float add_product(float sum, Operand weights, Operand token) { return dot8(weights, token, sum); }
