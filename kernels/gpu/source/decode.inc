// Reads weights laid out as weight_layout.h says. `tile` is a tile's address and `row` is 0 to 7.

#define QUANTIZED (FORMAT != F32 && FORMAT != F16 && FORMAT != BF16 && FORMAT != F8_E4M3)
#define UNIT_COLUMNS (QUANTIZED ? 32u : 8u)
// Which members of Unit a format needs.
#define HAS_TWO_OFFSETS (FORMAT == Q2_K)
#define HAS_TWO_SCALES (UNIT_SCALES == 2u)
#define HAS_OFFSET (FORMAT == Q4_1 || FORMAT == Q5_1 || FORMAT == Q4_K || FORMAT == Q5_K)
#define IS_TERNARY (FORMAT == Q1_0 || FORMAT == Q2_0 || FORMAT == TQ1_0 || FORMAT == TQ2_0)
#define HAS_NIBBLE_CODES (LOW_BYTES == 16u && CODEBOOK_BYTES != 0u)  // A byte names two levels.
#define IS_IQ1 (FORMAT == IQ1_S || FORMAT == IQ1_M)
#define ZERO_POINT                                                                      \
  (IS_TERNARY ? 1u : IS_IQ1 ? 9u : FORMAT == Q3_K ? 4u : FORMAT == Q4_0 ? 8u : \
   FORMAT == Q5_0 ? 16u : FORMAT == Q6_K ? 32u : 0u)

// Fetching is apart from decoding, so that a kernel can have many loads in flight.
STRUCT(UnitBits) {
  uint4 low;
  uint4 high;
};

STRUCT(BlockBits) {
  uint4 scales;
  uint4 extra;
};

// Exactly: weight i = scale[i / 16] * (q - ZERO_POINT) + offset[i / 16], where q is signed byte i.
STRUCT(Unit) {
  uint q[8];
  float scale[2];
  float offset[2];
};

STRUCT(FloatUnit) {
  float weight[8];
};

uint4 fetch_entry(Address plane, uint entry, uint bytes) {
  uint4 words = make_uint4(0u);
  if (bytes == 2u) words.x = load_short(plane, entry);
  if (bytes == 4u) words.x = load_word(plane, entry);
  if (bytes == 8u) words = make_uint4(load_words2(plane, entry), 0u, 0u);
  if (bytes == 16u) words = load_words4(plane, entry);
  return words;
}

uint unit_entry(uint row, uint unit) { return unit * 8u + (row ^ (unit / 2u & ROW_SHUFFLE)); }

UnitBits fetch_unit(Address tile, uint row, uint unit) {
  UnitBits bits = {fetch_entry(tile, unit_entry(row, unit), LOW_BYTES),
                   fetch_entry(tile + HIGH_AT, unit_entry(row, unit), HIGH_BYTES)};
  return bits;
}

BlockBits fetch_block(Address tile, uint row, uint unit) {
  BlockBits bits = {fetch_entry(tile + SCALES_AT, unit / 8u * 8u + row, SCALE_BYTES),
                    fetch_entry(tile + EXTRA_AT, unit / 8u * 8u + row, EXTRA_BYTES)};
  return bits;
}

// Number `index` of the `width`-bit fields of `words`, in the result's low bits.
uint field_of(uint4 words, uint width, uint index) {
  return word_of(words, index * width / 32u) >> (index * width % 32u);
}

// Weights 4k to 4k + 3 of an entry of bits, pairs or nibbles: a byte each, moved up by `to`.
uint quad_of(uint4 entry, uint bytes, uint k, uint to) {
  uint width = bytes / 4u;
  uint word = bytes == 16u ? word_of(entry, k % 4u) : bytes == 8u && k >= 4u ? entry.y : entry.x;
  uint at = bytes == 16u ? k / 4u * 4u : bytes == 8u ? k % 4u * 2u : k;
  uint mask = (((1u << width) - 1u) << to) * 0x01010101u;
  return (at < to ? word << (to - at) : word >> (at - to)) & mask;
}

// Negates the bytes that the low four bits of `signs` say. None is zero, so none carries.
uint with_signs(uint bytes, uint signs) {
  uint ones = (signs & 15u) * 0x00204081u & 0x01010101u;
  return (bytes ^ ones * 255u) + ones;
}

// Seven signs, and an eighth that makes the number of minuses even.
uint even_signs(uint bits) { return (bits & 127u) | count_bits(bits & 127u) << 7; }

#ifdef PICKS_BYTES
// As in kernels/formats/codebooks.h, a byte each.
#define IQ4_LEVELS make_uint4(0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u)
#define FP4_LEVELS make_uint4(0x03020100u, 0x0C080604u, 0xFDFEFF00u, 0xF4F8FAFCu)

// The levels that the low four nibbles of `codes` name. Sixteen levels fit in registers.
uint pick_levels(uint4 levels, uint codes) {
  uint within = codes & 0x7777u, halves = (codes >> 1 & 0x4444u) | 0x3210u;
  return pick_bytes(pick_bytes(levels.x, levels.y, within), pick_bytes(levels.z, levels.w, within),
                    halves);
}
#endif

// Weights 8g to 8g + 7 of unit j of a format with a codebook: see kernels/reference/blocks.cpp.
uint2 look_up(Address codebook, BlockBits block, UnitBits bits, uint j, uint g) {
  if (HAS_NIBBLE_CODES) {
    uint bytes = word_of(bits.low, g);
#ifdef PICKS_BYTES
    uint4 levels = FORMAT == IQ4_NL || FORMAT == IQ4_XS ? IQ4_LEVELS : FP4_LEVELS;
    return make_uint2(pick_levels(levels, bytes), pick_levels(levels, bytes >> 16));
#else
    return make_uint2(
        load_short(codebook, bytes & 255u) | load_short(codebook, bytes >> 8 & 255u) << 16,
        load_short(codebook, bytes >> 16 & 255u) | load_short(codebook, bytes >> 24) << 16);
#endif
  }
  uint index = bits.low.x >> (8u * g) & 255u, signs = bits.high.x >> (8u * g);
  if (IS_IQ1) {
    uint rest = field_of(block.scales, 16u, j), each = FORMAT == IQ1_S ? 3u : 4u;
    uint down = rest >> (FORMAT == IQ1_S ? 15u : 4u * g + 3u) & 1u;
    index |= (rest >> (each * g) & 7u) << 8;
    return load_words2(codebook, index) * 8u + ((down - 1u) & 0x02020202u);
  }
  uint2 magnitudes;
  if (FORMAT == IQ3_XXS || FORMAT == IQ3_S) {
    uint pair = field_of(bits.low, 16u, g);
    uint tops = FORMAT == IQ3_S ? field_of(block.scales, 8u, j) >> (2u * g) : 0u;
    magnitudes = make_uint2(load_word(codebook, (pair & 255u) | (tops & 1u) << 8),
                            load_word(codebook, (pair >> 8 & 255u) | (tops & 2u) << 7));
    if (FORMAT == IQ3_XXS) signs = even_signs(bits.high.x >> (7u * g));
  } else {
    if (FORMAT == IQ2_XXS) signs = even_signs(bits.low.y >> (7u * g));
    if (FORMAT == IQ2_XS) signs = even_signs(field_of(bits.low, 16u, g) >> 9);
    if (FORMAT == IQ2_XS) index = field_of(bits.low, 16u, g) & 511u;
    if (FORMAT == IQ2_S) index |= (field_of(block.scales, 8u, j) >> (2u * g) & 3u) << 8;
    magnitudes = load_words2(codebook, index);
  }
  return make_uint2(with_signs(magnitudes.x, signs), with_signs(magnitudes.y, signs >> 4));
}

// Weights 4k to 4k + 3 of a unit of a format with no codebook.
uint decode_quad(UnitBits bits, uint k) {
  if (FORMAT == Q8_0) return word_of(k < 4u ? bits.low : bits.high, k % 4u);
  uint quad = quad_of(bits.low, LOW_BYTES, k, FORMAT == Q1_0 ? 1u : 0u);
  return HIGH_BYTES == 0u ? quad : quad | quad_of(bits.high, HIGH_BYTES, k, LOW_BYTES / 4u);
}

float odd_factor(uint bits, uint mask) { return to_float(2u * (bits & mask) + 1u); }

// Six-bit factors, four to a word. The last four borrow the top bits of the first four's bytes.
float k_factor(uint first_four, uint last_four, uint j) {
  uint four = (j & 4u) == 0u ? first_four & 0x3F3F3F3Fu
                             : (last_four & 0x0F0F0F0Fu) | ((first_four >> 2) & 0x30303030u);
  return to_float((four >> (j % 4u * 8u)) & 0xFFu);
}

// The scale of the first (0) or the second (1) sixteen weights of unit j.
float decode_scale(BlockBits block, UnitBits bits, uint j, uint h) {
  uint4 s = block.scales, e = block.extra;
  if (FORMAT == Q2_K) return low_half(e.x) * to_float(field_of(s, 16u, j) >> (8u * h) & 15u);
  if (FORMAT == Q3_K) {
    uint place = j % 2u * 16u + 8u * h;
    uint low = ((j & 2u) == 0u ? s.x : s.y) >> (place + (j & 4u)), top = s.z >> (place + (j & 6u));
    return low_half(s.w) * (to_float((low & 15u) | (top & 3u) << 4) - 32.0f);
  }
  if (FORMAT == Q4_K || FORMAT == Q5_K) return low_half(s.x) * k_factor(s.y, s.w, j);
  if (FORMAT == Q6_K) return low_half(e.x) * to_float(signed_byte(field_of(s, 16u, j), h));
  if (FORMAT == IQ1_S) return low_half(e.x) * 0.125f * odd_factor(field_of(s, 16u, j) >> 12, 7u);
  if (FORMAT == IQ1_M) {
    uint whole = (e.x >> 12 & 15u) | (e.x >> 28) << 4 | (e.y >> 4 & 0xF00u) | (e.y >> 28) << 12;
    uint factor = field_of(e, 16u, j / 2u) >> (j % 2u * 6u + 3u * h);
    return low_half(whole) * 0.125f * odd_factor(factor, 7u);
  }
  if (FORMAT == IQ2_XXS) return low_half(s.x) * 0.125f * odd_factor(bits.low.y >> 28, 15u);
  if (FORMAT == IQ2_XS || FORMAT == IQ2_S) {
    uint factors = field_of(s, 8u, FORMAT == IQ2_S ? j + 8u : j);
    return low_half(e.x) * 0.125f * odd_factor(factors >> (4u * h), 15u);
  }
  if (FORMAT == IQ3_XXS) return low_half(s.x) * 0.25f * odd_factor(bits.high.x >> 28, 15u);
  if (FORMAT == IQ3_S) return low_half(e.y) * odd_factor(e.x >> (4u * j), 15u);
  if (FORMAT == IQ4_XS) {
    uint factor = (s.y >> (4u * j) & 15u) | (s.x >> (12u + 2u * j) & 48u);
    return low_half(s.x) * (to_float(factor) - 32.0f);
  }
  if (FORMAT == MXFP4) return as_float((field_of(s, 8u, j) & 255u) << 23) * 0.5f;
  if (FORMAT == NVFP4) {
    uint code = field_of(s, 16u, j) >> (8u * h) & 127u;  // As an f16, it is 256 times smaller.
    return code == 127u ? 0.0f : low_half(code << 7) * 128.0f;
  }
  return low_half(field_of(s, 16u, j * SCALE_BYTES / 16u));
}

float decode_offset(BlockBits block, uint j, uint h) {
  uint4 s = block.scales;
  if (FORMAT == Q4_K || FORMAT == Q5_K) return -high_half(s.x) * k_factor(s.z, s.w >> 4, j);
  if (FORMAT == Q2_K) {
    return -high_half(block.extra.x) * to_float(field_of(s, 16u, j) >> (8u * h + 4u) & 15u);
  }
  return HAS_OFFSET ? low_half(field_of(block.extra, 16u, j)) : 0.0f;
}

// `header` is the address of the matrix's header, and `j` the unit's place in its block.
Unit decode_unit(Address header, BlockBits block, UnitBits bits, uint j) {
  Unit unit;
  UNROLL for (uint g = 0u; g < 4u; ++g) {
    uint2 eight = CODEBOOK_BYTES != 0u
                      ? look_up(header, block, bits, j, g)
                      : make_uint2(decode_quad(bits, 2u * g), decode_quad(bits, 2u * g + 1u));
    unit.q[2u * g] = eight.x;
    unit.q[2u * g + 1u] = eight.y;
  }
  UNROLL for (uint h = 0u; h < 2u; ++h) {
    unit.scale[h] = decode_scale(block, bits, j, h);
    unit.offset[h] = decode_offset(block, j, h);
  }
  return unit;
}

// The bytes of a unit's first or second sixteen weights.
uint4 sixteen_of(Unit unit, uint which) {
  uint k = 4u * which;
  return make_uint4(unit.q[k], unit.q[k + 1u], unit.q[k + 2u], unit.q[k + 3u]);
}

float weight_of(Unit unit, uint i) {
  float q = to_float(signed_byte(unit.q[i / 4u], i % 4u)) - to_float(ZERO_POINT);
  return unit.scale[i / 16u] * q + unit.offset[i / 16u];
}

// Bytes 0 and 2, each as the f16 that is 256 times smaller. A NaN's carry fills its exponent.
uint f8_pair(uint bytes) {
  uint magnitudes = bytes & 0x007F007Fu, nans = (magnitudes + 0x00010001u) & 0x00800080u;
  return (bytes & 0x00800080u) << 8 | (magnitudes | nans) << 7;
}

FloatUnit decode_floats(UnitBits bits) {
  FloatUnit unit;
  UNROLL for (uint i = 0u; i < 8u; ++i) {
    uint pair = word_of(bits.low, i / 4u * 2u + i % 2u);
    bool second = i % 4u >= 2u;
    if (FORMAT == F16) unit.weight[i] = second ? high_half(pair) : low_half(pair);
    if (FORMAT == BF16) unit.weight[i] = as_float(second ? pair & 0xFFFF0000u : pair << 16);
    if (FORMAT == F8_E4M3) {
      pair = f8_pair(word_of(bits.low, i / 4u) >> (i % 2u * 8u));
      unit.weight[i] = 256.0f * (second ? high_half(pair) : low_half(pair));
    }
    if (FORMAT == F32) unit.weight[i] = as_float(word_of(i < 4u ? bits.low : bits.high, i % 4u));
  }
  return unit;
}
