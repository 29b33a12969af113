// The KV cache, read and written in pieces of eight values. A position's heads are adjacent. In a
// quantized cache each granule of 256 positions has its quants first, in order, and then an f16
// scale for each 32 values.

layout(push_constant) uniform Push { AttentionArguments args; };

const uint HEAD_PIECES = HEAD_SIZE / 8;
const uint GROUP = HEADS / KEY_HEADS;  // The query heads of a KV head.
const uint GRANULE_PIECES = 256 * KEY_HEADS * HEAD_PIECES;
const float NO_SCORE = -1e30;  // Of a position that is not seen.
const float NO_PEAK = -1e29;   // Of a query that has seen none; above NO_SCORE by far.

struct PieceBits {
  uvec4 low;
  uvec4 high;
};

struct Piece {
  vec4 low;
  vec4 high;
};

uint piece_bytes(uint format) {
  return format == F32 ? 32 : format == F16 ? 16 : format == Q8_0 ? 8 : 4;
}

Address granule_at(Address cache, uint format, uint position) {
  uint scale_bytes = format == F32 || format == F16 ? 0 : GRANULE_PIECES / 2;
  return cache + Address(position / 256) * (GRANULE_PIECES * piece_bytes(format) + scale_bytes);
}

uint piece_index(uint position, uint head, uint piece) {
  return (position % 256 * KEY_HEADS + head) * HEAD_PIECES + piece;
}

PieceBits fetch_piece(Address cache, uint format, uint position, uint head, uint piece) {
  Address granule = granule_at(cache, format, position);
  uint index = piece_index(position, head, piece);
  PieceBits bits;
  if (format == F16) {
    bits.low = load_words4(granule, index);
  } else if (format == F32) {
    bits = PieceBits(load_words4(granule, 2 * index), load_words4(granule, 2 * index + 1));
  } else {
    bits.low.xy = format == Q8_0 ? load_words2(granule, index) : load_word(granule, index).xx;
    Halves scales = Halves(granule + GRANULE_PIECES * piece_bytes(format));
    bits.low.z = floatBitsToUint(float(scales.at[index / 4]));
  }
  return bits;
}

Piece decode_piece(uint format, PieceBits bits) {
  if (format == F32) return Piece(uintBitsToFloat(bits.low), uintBitsToFloat(bits.high));
  if (format == F16) {
    return Piece(vec4(unpackHalf2x16(bits.low.x), unpackHalf2x16(bits.low.y)),
                 vec4(unpackHalf2x16(bits.low.z), unpackHalf2x16(bits.low.w)));
  }
  Piece piece;
  int width = format == Q8_0 ? 8 : 4;  // Both hold signed integers.
  float scale = uintBitsToFloat(bits.low.z);
  UNROLL for (int i = 0; i < 4; ++i) {
    piece.low[i] = scale * bitfieldExtract(int(bits.low.x), i * width, width);
    piece.high[i] = scale * bitfieldExtract(int(bits.low.y), (i + 4) * width % 32, width);
  }
  return piece;
}

uvec4 pack_halves(Piece piece) {
  return uvec4(packHalf2x16(piece.low.xy), packHalf2x16(piece.low.zw),
               packHalf2x16(piece.high.xy), packHalf2x16(piece.high.zw));
}

// Four neighbouring lanes pass the pieces of 32 values, if the format is quantized.
void store_piece(Address cache, uint format, uint position, uint head, uint piece, Piece values) {
  Address granule = granule_at(cache, format, position);
  uint index = piece_index(position, head, piece);
  if (format == F16) {
    Words4(granule).at[index] = pack_halves(values);
    return;
  }
  if (format == F32) {
    Floats4(granule).at[2 * index] = values.low;
    Floats4(granule).at[2 * index + 1] = values.high;
    return;
  }
  vec4 most = max(values.low, values.high), least = min(values.low, values.high);
  vec2 reach = vec2(max(max(most.x, most.y), max(most.z, most.w)),
                    -min(min(least.x, least.y), min(least.z, least.w)));
  UNROLL for (uint bit = 1; bit < 4; bit *= 2) reach = max(reach, subgroupShuffleXor(reach, bit));
  // Q4_0 spends its odd level, -8, on the value farthest from zero.
  float scale = format == Q8_0 ? max(reach.x, reach.y) / 127.0
                               : (reach.x > reach.y ? reach.x : -reach.y) / -8.0;
  float inverse = scale == 0 ? 0.0 : 1.0 / scale, top = format == Q8_0 ? 127 : 7;
  ivec4 low = ivec4(min(floor(values.low * inverse + 0.5), top));
  ivec4 high = ivec4(min(floor(values.high * inverse + 0.5), top));
  int width = format == Q8_0 ? 8 : 4;
  ivec2 words = ivec2(0);
  UNROLL for (int i = 0; i < 4; ++i) {
    words = bitfieldInsert(words, ivec2(low[i], high[i]), i * width, width);
  }
  if (format == Q8_0) Words2(granule).at[index] = uvec2(words);
  if (format == Q4_0) Words(granule).at[index] = uint(words.x | words.y << 16);
  Halves scales = Halves(granule + GRANULE_PIECES * piece_bytes(format));
  if (piece % 4 == 0) scales.at[index / 4] = float16_t(scale);
}

// The first position that `position` sees.
uint first_seen(uint position) {
  return WINDOW != 0 && position >= WINDOW ? position + 1 - WINDOW : 0;
}

// Writes value `column` of a token's result.
void write_result(uint token, uint column, float value) {
  if (HAS_GATE != 0) value *= sigmoid(load_float(row_at(args.gate, token, GATE_STRIDE), column));
  Floats(row_at(args.result, token, OUTPUT_STRIDE_0)).at[column] = value;
}
