// Products of many tokens. A workgroup makes TILE_ROWS by TILE_TOKENS sums, TILE_DEPTH columns a
// step: it decodes the step's weights into shared memory beside the staged tokens, and multiplies
// them while the next step's loads are in flight. A subgroup or a thread, as the inner product
// has it, makes PART_ROWS by PART_TOKENS of the sums.
#version 450
#include "prelude.glsl"
#include "dot.glsl"
#include "products.glsl"
#include "gemm_results.glsl"

// The vectors that 32 columns of a row take, once staged.
#ifdef INTEGER_DOT
const uint VECTORS_PER_32 = 3;
#else
const uint VECTORS_PER_32 = 4;
#endif
const uint STEP_VECTORS = TILE_DEPTH / 32 * VECTORS_PER_32;
const uint STEP_UNITS = TILE_DEPTH / UNIT_COLUMNS;
const uint PITCH = STEP_VECTORS | 1;  // Odd, so that rows start in different banks.
const uint BUFFER_VECTORS = (TILE_ROWS + TILE_TOKENS) * PITCH;
const uint TOKENS_AT = TILE_ROWS * PITCH;

shared uvec4 tiles[SHARED_VECTORS];  // BUFFERS of: the weights' rows, then the tokens'.

#ifdef INTEGER_DOT
#include "gemm_bytes.glsl"
#else
#include "gemm_halves.glsl"
#endif
#ifdef COOPMAT
#include "gemm_matrices.glsl"
#else
#include "gemm_threads.glsl"
#endif

const uint WEIGHT_ITEMS = TILE_ROWS * STEP_UNITS;
const uint WEIGHT_ROUNDS = DIVIDE_UP(WEIGHT_ITEMS, THREADS);
const uint TOKEN_ITEMS = TILE_TOKENS * STEP_VECTORS;
const uint TOKEN_ROUNDS = DIVIDE_UP(TOKEN_ITEMS, THREADS);

BlockBits blocks[WEIGHT_ROUNDS];
UnitBits units[WEIGHT_ROUNDS];
uvec4 vectors[TOKEN_ROUNDS];

bool is_item(uint round, uint items) {
  return (round + 1) * THREADS <= items || round * THREADS + THREAD < items;
}

// Which weight row and which unit of a step a thread stages. Eight neighbours take a layout tile.
uvec2 weight_item(uint round) {
  uint octet = round * (THREADS / 8) + THREAD / 8;
  return uvec2(octet / STEP_UNITS * 8 + THREAD % 8, octet % STEP_UNITS);
}

uvec2 token_item(uint round) {
  uint item = round * THREADS + THREAD;
  return uvec2(item / STEP_VECTORS, item % STEP_VECTORS);
}

void fetch_step(Share share, uint step) {
  UNROLL for (uint r = 0; r < WEIGHT_ROUNDS; ++r) {
    if (!is_item(r, WEIGHT_ITEMS)) continue;
    uvec2 item = weight_item(r);
    Address tile = tile_of(share, item.x / 8);
    blocks[r] = fetch_block(tile, THREAD % 8, step * STEP_UNITS + item.y);
    units[r] = fetch_unit(tile, THREAD % 8, step * STEP_UNITS + item.y);
  }
  UNROLL for (uint r = 0; r < TOKEN_ROUNDS; ++r) {
    if (!is_item(r, TOKEN_ITEMS)) continue;
    uvec2 item = token_item(r);
    uint token = min(gl_WorkGroupID.x * TILE_TOKENS + item.x, args.tokens - 1);
    uint start = token * (COLUMNS / 32 * VECTORS_PER_32) + item.y;
    vectors[r] = load_words4(args.source, start + step * STEP_VECTORS);
  }
}

void store_step(uint step, uint start) {
  UNROLL for (uint r = 0; r < WEIGHT_ROUNDS; ++r) {
    if (!is_item(r, WEIGHT_ITEMS)) continue;
    uvec2 item = weight_item(r);
    uint at = start + item.x * PITCH + item.y * (STEP_VECTORS / STEP_UNITS);
    store_weights(at, blocks[r], units[r], THREAD % 8, (step * STEP_UNITS + item.y) % 8);
  }
  UNROLL for (uint r = 0; r < TOKEN_ROUNDS; ++r) {
    uvec2 item = token_item(r);
    if (is_item(r, TOKEN_ITEMS)) tiles[start + TOKENS_AT + item.x * PITCH + item.y] = vectors[r];
  }
}

void main() {
  Share share = share_of(gl_WorkGroupID.y);
  const uint steps = COLUMNS / TILE_DEPTH;
  uint first = gl_WorkGroupID.z * steps / SPLITS, end = (gl_WorkGroupID.z + 1) * steps / SPLITS;

  clear_sums();
  fetch_step(share, first);
  [[dont_unroll]] for (uint step = first; step < end; ++step) {
    uint start = step % BUFFERS * BUFFER_VECTORS;
    store_step(step, start);
    barrier();
    fetch_step(share, min(step + 1, end - 1));
    multiply(start);
    if (BUFFERS == 1) barrier();
  }
  if (BUFFERS != 1) barrier();
  write_part(share);
}
