// Quantized weights as pairs of f16, in the registers from which matrix units read them.
// A matrix unit adds up its columns in any order, so a lane decodes whole units of its row, and the
// tokens are laid out to match.

#define OWN_ROW (LANE / 4u)

// (word & mask) ^ flipped. The compiler would take two instructions, as each has room for only one
// constant.
uint mask_and_flip(uint word, uint mask, uint flipped) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6A;" : "+r"(word) : "r"(mask), "r"(flipped));
  return word;
}

// Each four weights become two pairs, in the order 0, 2, 1, 3.
STRUCT(Sixteen) {
  uint pairs[8];
};

// A code in the low bits of 0x6400 is the f16 1024 + code. Four bits higher in 0x5400, it is
// 64 + code.
Sixteen decode_sixteen(Address header, BlockBits block, UnitBits bits, uint place, uint which) {
  const bool has_plain_nibbles = LOW_BYTES == 16u && HIGH_BYTES == 0u && CODEBOOK_BYTES == 0u;
  const bool is_signed = FORMAT == Q8_0 || CODEBOOK_BYTES != 0u;
  Unit unit = decode_unit(header, block, bits, place);
  Sixteen sixteen;
  UNROLL for (uint i = 0u; i < 8u; ++i) {
    uint codes = unit.q[4u * which + i / 2u], pair;
    float zero = 1024.0f;
    if (has_plain_nibbles) {
      codes = word_of(bits.low, i / 2u) >> (i % 2u * 8u);
      pair = which == 0u ? mask_and_flip(codes, 0x000F000Fu, 0x64006400u)
                         : mask_and_flip(codes, 0x00F000F0u, 0x54005400u);
      if (which != 0u) zero = 64.0f;
    } else {
      pair = pick_bytes(is_signed ? codes ^ 0x80808080u : codes, 0x64u, 0x4240u + i % 2u * 0x101u);
      if (is_signed) zero += 128.0f;
    }
    sixteen.pairs[i] =
        rescale_halves(pair, zero + to_float(ZERO_POINT), unit.scale[which], unit.offset[which]);
  }
  return sixteen;
}

// With pairs `first` and `first + 1` of each.
LeftMatrix left_operand(const Sixteen& upper, const Sixteen& lower, uint first) {
  return {upper.pairs[first], lower.pairs[first], upper.pairs[first + 1u], lower.pairs[first + 1u]};
}
