// Attention for many tokens. The grid is (KV heads, tiles of TILE_ROWS queries), with the queries
// as heads.comp stages them. Keys and values pass through shared memory as f16, TILE_POSITIONS at
// a time. A subgroup or a team of threads, as the inner product has it, takes PART_ROWS queries.
#version 450
#include "prelude.glsl"
#include "cache.glsl"
#include "dot.glsl"

const uint PADDED_PIECES = DIVIDE_UP(HEAD_PIECES, 2) * 2;
const uint PITCH = PADDED_PIECES + 1;  // Odd, so that positions start in different banks.
const uint VALUES_AT = TILE_POSITIONS * PITCH;
const uint ITEMS = TILE_POSITIONS * PADDED_PIECES;
const uint ROUNDS = DIVIDE_UP(ITEMS, THREADS);

shared uvec4 tiles[SHARED_VECTORS];  // Keys, values, then what the inner product needs.

#define KEY_HEAD gl_WorkGroupID.x
#define QUERIES (args.tokens * GROUP)
// The last queries see the most, so they start first.
#define FIRST_QUERY ((gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * TILE_ROWS)

uint step_position;

uint position_of(uint query) { return step_position + min(query / GROUP, args.tokens - 1); }

bool sees(uint query, uint position) {
  return position <= position_of(query) && position >= first_seen(position_of(query));
}

// In vectors from args.scratch.
uint query_at(uint query) { return (KEY_HEAD * QUERIES + query) * PADDED_PIECES; }

void write_query_result(uint query, uint index, float value) {
  if (query >= QUERIES || index >= HEAD_SIZE) return;
  write_result(query / GROUP, (KEY_HEAD * GROUP + query % GROUP) * HEAD_SIZE + index, value);
}

#ifdef COOPMAT
#include "flash_matrices.glsl"
#else
#include "flash_threads.glsl"
#endif

PieceBits keys[ROUNDS], values[ROUNDS];

// Padding repeats a head's last piece, which meets zeros in the queries.
void fetch_tile(uint base) {
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint item = min(r * THREADS + THREAD, ITEMS - 1);
    uint position = base + item / PADDED_PIECES, piece = min(item % PADDED_PIECES, HEAD_PIECES - 1);
    keys[r] = fetch_piece(args.keys, KEY_FORMAT, position, KEY_HEAD, piece);
    values[r] = fetch_piece(args.values, VALUE_FORMAT, position, KEY_HEAD, piece);
  }
}

uvec4 as_halves(uint format, PieceBits bits) {
  return format == F16 ? bits.low : pack_halves(decode_piece(format, bits));
}

void store_tile() {
  UNROLL for (uint r = 0; r < ROUNDS; ++r) {
    uint item = r * THREADS + THREAD, at = item / PADDED_PIECES * PITCH + item % PADDED_PIECES;
    if (ITEMS % THREADS != 0 && item >= ITEMS) continue;
    tiles[at] = as_halves(KEY_FORMAT, keys[r]);
    tiles[VALUES_AT + at] = as_halves(VALUE_FORMAT, values[r]);
  }
}

void main() {
  step_position = load_word(args.step, 0);
  uint earliest = position_of(FIRST_QUERY), latest = position_of(FIRST_QUERY + TILE_ROWS - 1);
  uint begin = first_seen(earliest) / TILE_POSITIONS * TILE_POSITIONS;
  fetch_tile(begin);
  start_part();
  [[dont_unroll]] for (uint base = begin; base <= latest; base += TILE_POSITIONS) {
    store_tile();
    barrier();
    if (base + TILE_POSITIONS <= latest) fetch_tile(base + TILE_POSITIONS);
    attend_to_tile(base, base + TILE_POSITIONS - 1 > earliest || base < first_seen(latest));
    barrier();
  }
  write_part();
}
