// The KV cache, read and written in pieces of eight values. A position's heads are adjacent. In a
// quantized cache each page has its quants first, in order, and then an f16 scale for each 32
// values. A position's entry is its place in the buffer, counted in positions.
#include "step.inc"

USE_ARGUMENTS(AttentionArguments);

#define HEAD_PIECES (HEAD_SIZE / 8u)
#define PADDED_PIECES (DIVIDE_UP(HEAD_PIECES, 2u) * 2u)
#define GROUP (HEADS / KEY_HEADS)  // The query heads of a KV head.
#define VALUE_SIZE (LATENT_SIZE != 0u ? LATENT_SIZE : HEAD_SIZE)
#define VALUE_START (HEAD_SIZE - VALUE_SIZE)  // In a latent cache's key.
#define PAGE_PIECES (PAGE_POSITIONS * KEY_HEADS * HEAD_PIECES)
#define NO_SCORE (-1e30f)  // Of a position that is not seen.
#define NO_PEAK (-1e29f)   // Of a query that has seen none; above NO_SCORE by far.

STRUCT(PieceBits) {
  uint4 low;
  uint4 high;
};

STRUCT(Piece) {
  float4 low;
  float4 high;
};

Piece make_piece(float4 low, float4 high) {
  Piece piece = {low, high};
  return piece;
}

Piece zero_piece() { return make_piece(make_float4(0.0f), make_float4(0.0f)); }
Piece scaled(Piece piece, float factor) {
  return make_piece(piece.low * factor, piece.high * factor);
}

Piece add_scaled(Piece sum, float factor, Piece piece) {
  return make_piece(sum.low + factor * piece.low, sum.high + factor * piece.high);
}

uint4 halves_of(Piece piece) {
  return make_uint4(pack_halves(first_pair(piece.low)), pack_halves(last_pair(piece.low)),
                    pack_halves(first_pair(piece.high)), pack_halves(last_pair(piece.high)));
}

Piece piece_of(uint4 halves) {
#ifdef UNPACKS_EIGHT
  float8 values = unpack_eight_halves(halves);
  return make_piece(values.lo, values.hi);
#else
  return make_piece(make_float4(unpack_halves(halves.x), unpack_halves(halves.y)),
                    make_float4(unpack_halves(halves.z), unpack_halves(halves.w)));
#endif
}

uint piece_bytes(uint format) {
  return format == F32 ? 32u : format == F16 ? 16u : format == Q8_0 ? 8u : 4u;
}

// `tables` is a row's or a segment's.
uint entry_of(Thread me, uint tables, uint position) {
  uint page = load_word(args.step, tables + position / PAGE_POSITIONS * 2u + SLIDES);
  return page * PAGE_POSITIONS + position % PAGE_POSITIONS;
}

Address page_at(Address cache, uint format, uint entry) {
  uint scale_bytes = format == F32 || format == F16 ? 0u : PAGE_PIECES / 2u;
  uint page_bytes = PAGE_PIECES * piece_bytes(format) + scale_bytes;
  return cache + to_size(entry / PAGE_POSITIONS) * page_bytes;
}

uint piece_index(uint entry, uint head, uint piece) {
  return (entry % PAGE_POSITIONS * KEY_HEADS + head) * HEAD_PIECES + piece;
}

PieceBits fetch_piece(Address cache, uint format, uint entry, uint head, uint piece) {
  Address page = page_at(cache, format, entry);
  uint index = piece_index(entry, head, piece);
  PieceBits bits;
  if (format == F16) {
    bits.low = load_words4(page, index);
  } else if (format == F32) {
    bits.low = load_words4(page, 2u * index);
    bits.high = load_words4(page, 2u * index + 1u);
  } else {
    uint2 quants =
        format == Q8_0 ? load_words2(page, index) : make_uint2(load_word(page, index));
    uint scale = load_short(page + PAGE_PIECES * piece_bytes(format), index / 4u);
    bits.low = make_uint4(quants, scale, 0u);
  }
  return bits;
}

// Four signed integers of `width` bits each, from bit `at`.
float4 levels_of(uint word, uint at, uint width) {
  float v[4];
  UNROLL for (uint i = 0u; i < 4u; ++i) v[i] = to_float(signed_bits(word, at + i * width, width));
  return make_float4(v[0], v[1], v[2], v[3]);
}

Piece decode_piece(uint format, PieceBits bits) {
  if (format == F32) return make_piece(as_float4(bits.low), as_float4(bits.high));
  if (format == F16) return piece_of(bits.low);
  uint width = format == Q8_0 ? 8u : 4u;
  float4 low = levels_of(bits.low.x, 0u, width);
  float4 high = levels_of(bits.low.y, 4u * width % 32u, width);
  return scaled(make_piece(low, high), low_half(bits.low.z));
}

// The nearest signed integers of `width` bits, side by side.
uint round_levels(float4 values, uint width) {
  float4 levels = fmin(floor(values + 0.5f), width == 8u ? 127.0f : 7.0f);
  uint word = 0u;
  UNROLL for (uint i = 0u; i < 4u; ++i) {
    word = insert_bits(word, to_uint(to_int(float_of(levels, i))), i * width, width);
  }
  return word;
}

// For a quantized format, `reach` is how far the piece's 32 values go above zero, and how far
// below.
void store_piece(Address cache, uint format, uint entry, uint head, uint piece, Piece values,
                 float2 reach) {
  Address page = page_at(cache, format, entry);
  uint index = piece_index(entry, head, piece);
  if (format == F16) {
    store_words4(page, index, halves_of(values));
  } else if (format == F32) {
    store_floats4(page, 2u * index, values.low);
    store_floats4(page, 2u * index + 1u, values.high);
  } else {
    // Q4_0 spends its odd level, -8, on the value farthest from zero.
    float scale = format == Q8_0 ? fmax(reach.x, reach.y) / 127.0f
                                 : (reach.x > reach.y ? reach.x : -reach.y) / -8.0f;
    Piece levels = scaled(values, scale == 0.0f ? 0.0f : 1.0f / scale);
    uint width = format == Q8_0 ? 8u : 4u;
    uint low = round_levels(levels.low, width), high = round_levels(levels.high, width);
    if (format == Q8_0) store_words2(page, index, make_uint2(low, high));
    if (format == Q4_0) store_word(page, index, low | high << 16);
    Address scales = page + PAGE_PIECES * piece_bytes(format);
    if (piece % 4u == 0u) store_short(scales, index / 4u, pack_halves(make_float2(scale)));
  }
}

// The first position that `position` sees. With a comparison in place of umin(), this compiles to
// an instruction that Oclgrind lacks.
uint first_seen(uint position) {
  return WINDOW == 0u ? 0u : position + 1u - umin(position + 1u, WINDOW);
}

// What a head's weighted sum is divided by, given its scores' peak and its weights' total.
float with_sink(Thread me, uint head, float peak, float total) {
  if (HAS_SINKS == 0u) return total;
  return total + native_exp2(fmin(load_float(args.gate, head) * 1.44269504f - peak, 100.0f));
}

// Writes value `column` of a token's result.
void write_result(Thread me, uint token, uint column, float value) {
  if (HAS_GATE != 0u) value *= sigmoid(load_float(row_at(args.gate, token, GATE_STRIDE), column));
  store_float(row_at(args.result, token, OUTPUT_STRIDE_0), column, value);
}

// `scratch` starts with a record for each head of each token in each split of the positions: a quad
// with the scores' peak and the weights' total, and then the weighted sum of the values.
#define HEAD_QUADS (HEAD_SIZE / 4u)
uint record_at(Thread me, uint token, uint head, uint split) {
  return ((token * HEADS + head) * args.splits + split) * (HEAD_QUADS + 1u);
}

// After those come the queries of flash attention. For each KV head, those that read it are token
// by token, as f16, padded with zeros. This counts vectors.
uint query_at(Thread me, uint key_head, uint query) {
  uint start = HAS_SPLITS != 0u ? record_at(me, args.tokens, 0u, 0u) : 0u;
  return start + (key_head * args.tokens * GROUP + query) * PADDED_PIECES;
}
