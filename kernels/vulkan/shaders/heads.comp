// Prepares a step's heads, a subgroup each: keys and values go to the cache, and queries where MODE
// says. The grid is (heads, tokens).
#version 450
#include "prelude.glsl"
#include "cache.glsl"

shared float heads[SUBGROUPS * HEAD_SIZE];
#include "heads.glsl"

const uint QUERIES = MODE == MODE_APPEND ? 0 : HEADS;
const uint CACHED = MODE == MODE_ROTATE ? 0 : KEY_HEADS;
const uint PADDED_PIECES = DIVIDE_UP(HEAD_PIECES, 2) * 2;

void main() {
  uint index = gl_WorkGroupID.x * SUBGROUPS + SUBGROUP_INDEX, token = gl_WorkGroupID.y;
  if (index >= QUERIES + 2 * CACHED) return;
  uint kind = index < QUERIES ? QUERY : index < QUERIES + CACHED ? KEY : VALUE;
  uint head = kind == QUERY ? index : (index - QUERIES) % KEY_HEADS;
  uint position = load_word(args.step, 0) + token, start = SUBGROUP_INDEX * HEAD_SIZE;
  prepare_head(kind, token, head, position, start);
  subgroup_sync();

  if (MODE == MODE_ROTATE) {
    for (uint i = LANE; i < HEAD_SIZE; i += SUBGROUP) {
      write_result(token, head * HEAD_SIZE + i, heads[start + i]);
    }
  } else if (kind == QUERY) {
    // For each KV head, the queries that read it: token by token, as f16, padded with zeros.
    uint row = (head / GROUP * args.tokens + token) * GROUP + head % GROUP;
    for (uint piece = LANE; piece < PADDED_PIECES; piece += SUBGROUP) {
      Words4(args.scratch).at[row * PADDED_PIECES + piece] =
          piece < HEAD_PIECES ? pack_halves(head_piece(start, piece)) : uvec4(0);
    }
  } else {
    for (uint piece = LANE; piece < HEAD_PIECES; piece += SUBGROUP) {
      Piece values = head_piece(start, piece);
      if (kind == KEY) store_piece(args.keys, KEY_FORMAT, position, head, piece, values);
      if (kind == VALUE) store_piece(args.values, VALUE_FORMAT, position, head, piece, values);
    }
  }
}
