// Reads weights laid out as weight_layout.h says. `tile` is a tile's address and `row` is 0 to 7.

#define F32 0u
#define F16 1u
#define Q4_0 2u
#define Q4_1 3u
#define Q5_0 6u
#define Q5_1 7u
#define Q8_0 8u
#define Q4_K 12u
#define Q5_K 13u
#define Q6_K 14u
#define BF16 30u

#define QUANTIZED (FORMAT != F32 && FORMAT != F16 && FORMAT != BF16)
#define UNIT_COLUMNS (QUANTIZED ? 32u : 8u)
// Which members of Unit a format needs.
#define HAS_TWO_SCALES (FORMAT == Q6_K)
#define HAS_OFFSET (FORMAT == Q4_1 || FORMAT == Q5_1 || FORMAT == Q4_K || FORMAT == Q5_K)
#define ZERO_POINT (FORMAT == Q4_0 ? 8u : FORMAT == Q5_0 ? 16u : FORMAT == Q6_K ? 32u : 0u)

// Fetching is apart from decoding, so that a kernel can have many loads in flight.
STRUCT(UnitBits) {
  uint4 low;
  uint4 high;
};

STRUCT(BlockBits) {
  uint4 scales;
  uint4 extra;
};

// Exactly: weight i = scale[i / 16] * (q - ZERO_POINT) + offset, where q is signed byte i.
STRUCT(Unit) {
  uint q[8];
  float scale[2];
  float offset;
};

STRUCT(FloatUnit) {
  float weight[8];
};

UnitBits fetch_unit(Address tile, uint row, uint unit) {
  UnitBits bits;
  uint entry = unit * 8u + row;
  bits.low = load_words4(tile, entry);
  if (HIGH_BYTES == 4u) bits.high.x = load_word(tile + HIGH_AT, entry);
  if (HIGH_BYTES == 8u) bits.high.xy = load_words2(tile + HIGH_AT, entry);
  if (HIGH_BYTES == 16u) bits.high = load_words4(tile + HIGH_AT, entry);
  return bits;
}

BlockBits fetch_block(Address tile, uint row, uint unit) {
  BlockBits bits;
  uint entry = unit / 8u * 8u + row;
  if (QUANTIZED) bits.scales = load_words4(tile + SCALES_AT, entry);
  if (FORMAT == Q4_1 || FORMAT == Q5_1) bits.extra = load_words4(tile + EXTRA_AT, entry);
  if (FORMAT == Q6_K) bits.extra.x = load_word(tile + EXTRA_AT, entry / 2u);
  return bits;
}

// Number `index`, from 0 to 7, of the 16-bit fields of `words`, in the result's low bits.
uint field_of(uint4 words, uint index) { return word_of(words, index / 2u) >> (index % 2u * 16u); }

// Weights 4k to 4k + 3 of a unit, a byte each.
uint decode_quad(UnitBits bits, uint k) {
  if (FORMAT == Q8_0) return word_of(k < 4u ? bits.low : bits.high, k % 4u);
  uint quad = (word_of(bits.low, k % 4u) >> (k / 4u * 4u)) & 0x0F0F0F0Fu;
  if (HIGH_BYTES == 0u) return quad;
  uint tops = HIGH_BYTES == 8u && k >= 4u ? bits.high.y : bits.high.x;
  uint at = HIGH_BYTES == 8u ? k % 4u * 2u : k;
  tops = at < 4u ? tops << (4u - at) : tops >> (at - 4u);
  return quad | (tops & (HIGH_BYTES == 8u ? 0x30303030u : 0x10101010u));
}

// `j` is the unit's place in its block.
Unit decode_unit(BlockBits block, UnitBits bits, uint row, uint j) {
  Unit unit;
  UNROLL for (uint k = 0u; k < 8u; ++k) unit.q[k] = decode_quad(bits, k);
  unit.offset = 0.0f;
  if (FORMAT == Q4_K || FORMAT == Q5_K) {
    // Six-bit factors, four to a word. The last four borrow the top bits of the first four's bytes.
    uint4 s = block.scales;
    uint scales = j < 4u ? s.y & 0x3F3F3F3Fu : (s.w & 0x0F0F0F0Fu) | ((s.y >> 2) & 0x30303030u);
    uint minima =
        j < 4u ? s.z & 0x3F3F3F3Fu : ((s.w >> 4) & 0x0F0F0F0Fu) | ((s.z >> 2) & 0x30303030u);
    unit.scale[0] = low_half(s.x) * to_float((scales >> (j % 4u * 8u)) & 0xFFu);
    unit.offset = -high_half(s.x) * to_float((minima >> (j % 4u * 8u)) & 0xFFu);
  } else if (FORMAT == Q6_K) {
    float whole = low_half(block.extra.x >> (row % 2u * 16u));
    uint factors = field_of(block.scales, j);
    unit.scale[0] = whole * to_float(signed_byte(factors, 0u));
    unit.scale[1] = whole * to_float(signed_byte(factors, 1u));
  } else {
    unit.scale[0] = low_half(field_of(block.scales, j));
    if (HAS_OFFSET) unit.offset = low_half(field_of(block.extra, j));
  }
  if (!HAS_TWO_SCALES) unit.scale[1] = unit.scale[0];
  return unit;
}

// The bytes of a unit's first or second sixteen weights.
uint4 sixteen_of(Unit unit, uint which) {
  uint k = 4u * which;
  return make_uint4(unit.q[k], unit.q[k + 1u], unit.q[k + 2u], unit.q[k + 3u]);
}

float weight_of(Unit unit, uint i) {
  float q = to_float(signed_byte(unit.q[i / 4u], i % 4u)) - to_float(ZERO_POINT);
  return unit.scale[i / 16u] * q + unit.offset;
}

FloatUnit decode_floats(UnitBits bits) {
  FloatUnit unit;
  UNROLL for (uint i = 0u; i < 8u; ++i) {
    uint pair = word_of(bits.low, i / 4u * 2u + i % 2u);
    bool second = i % 4u >= 2u;
    if (FORMAT == F16) unit.weight[i] = second ? high_half(pair) : low_half(pair);
    if (FORMAT == BF16) unit.weight[i] = as_float(second ? pair & 0xFFFF0000u : pair << 16);
    if (FORMAT == F32) unit.weight[i] = as_float(word_of(i < 4u ? bits.low : bits.high, i % 4u));
  }
  return unit;
}
