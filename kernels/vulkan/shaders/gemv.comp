// Products of up to TILE_TOKENS tokens, bound by the rate at which weights stream in.
//
// A workgroup's rows are cut into items of 8 rows by CHUNK_UNITS units. Eight threads take an item,
// a row each, and ask for their next item's bits as they use up this one's. Items' sums meet in
// shared memory at the end, so the loop has no barrier. With STAGES_INPUT, each workgroup norms and
// rounds the one token for itself while its first weights are on their way.
#version 450
#include "prelude.glsl"
#include "dot.glsl"
#include "products.glsl"
#include "quantize.glsl"

const uint CHUNKS = DIVIDE_UP(UNITS, CHUNK_UNITS);
const uint ITEMS = TILE_ROWS / 8 * CHUNKS;
const uint UNIT_VECTORS = QUANTIZED ? 3 : 2;
const uint SIXTEENS = COLUMNS / 16;
const uint INPUT_ROUNDS = STAGES_INPUT != 0 ? DIVIDE_UP(SIXTEENS, THREADS) : 1;

shared uvec4 staged[SHARED_VECTORS];  // A spare vector after each chunk spreads them over banks.
shared float item_sums[TILE_TOKENS * ITEMS * 8];
shared float squares[SUBGROUPS];

uint staged_at(uint unit) { return unit * UNIT_VECTORS + unit / CHUNK_UNITS; }

uvec4 input_vector(uint token, uint chunk, uint u, uint index) {
  if (STAGES_INPUT != 0) return staged[chunk * (CHUNK_UNITS * UNIT_VECTORS + 1) + u * UNIT_VECTORS + index];
  uint unit = min(token, args.tokens - 1) * UNITS + chunk * CHUNK_UNITS + u;
  return load_words4(args.source, unit * UNIT_VECTORS + index);
}

void stage_sixteen(uint index, Sixteen x) {
  if (QUANTIZED) {
    Rounded rounded = quantize(x, 1.0);
    staged[staged_at(index / 2) + index % 2] = rounded.bytes;
    if (index % 2 == 0) staged[staged_at(index / 2) + 2] = rounded.summary;
  } else {
    UNROLL for (uint i = 0; i < 4; ++i) {
      staged[staged_at(2 * index + i / 2) + i % 2] = floatBitsToUint(x.quads[i]);
    }
  }
}

float add_unit(float sum, Unit w, uvec4 first, uvec4 second, vec4 summary) {
  int low = 0;
  UNROLL for (uint k = 0; k < 4; ++k) low = dot4(w.q[k], first[k], low);
  int high = HAS_TWO_SCALES ? 0 : low;
  UNROLL for (uint k = 0; k < 4; ++k) high = dot4(w.q[k + 4], second[k], high);

  float last = float(high) * summary.x;
  if (ZERO_POINT != 0) last -= float(ZERO_POINT) * (HAS_TWO_SCALES ? summary.z : summary.w);
  sum += w.scale[1] * last;
  if (HAS_TWO_SCALES) sum += w.scale[0] * (float(low) * summary.x - float(ZERO_POINT) * summary.y);
  return HAS_OFFSET ? sum + w.offset * summary.w : sum;
}

float add_floats(float sum, FloatUnit w, vec4 first, vec4 second) {
  UNROLL for (uint i = 0; i < 4; ++i) sum += w.weight[i] * first[i];
  UNROLL for (uint i = 0; i < 4; ++i) sum += w.weight[i + 4] * second[i];
  return sum;
}

bool is_unit(uint unit) { return UNITS % CHUNK_UNITS == 0 || unit < UNITS; }

// Four neighbouring lanes add up the items of one of the share's weight rows.
float row_sum(uint token, uint slot, uint row) {
  float sum = 0;
  UNROLL for (uint i = 0; i < DIVIDE_UP(CHUNKS, 4); ++i) {
    uint chunk = i * 4 + THREAD % 4;
    if (chunk < CHUNKS) sum += item_sums[(token * ITEMS + slot * CHUNKS + chunk) * 8 + row];
  }
  return team_sum(sum, 4);
}

void finish(Share share, float first_addend) {
  float factor = 1;
  if (STAGES_INPUT != 0 && HAS_NORM != 0) {
    float total = 0;
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) total += squares[s];
    factor = inversesqrt(total / COLUMNS + args.epsilon);
  }
  for (uint i = THREAD / 4; i < TILE_TOKENS * TILE_RESULTS; i += THREADS / 4) {
    uint token = i / TILE_RESULTS, local = i % TILE_RESULTS, row = share.first_row + local;
    float value = factor * row_sum(token, local / 8 * WEIGHTS, local % 8);
    if (GATED != 0) value = activate(value) * factor * row_sum(token, local / 8 * 2 + 1, local % 8);
    if (THREAD % 4 != 0 || row >= share.rows || token >= args.tokens) continue;
    value += i == THREAD / 4 && token == 0 ? first_addend : addend(share, token, row);
    Floats(result_row(share, token)).at[row] = value;
  }
}

void main() {
  Share share = share_of(gl_WorkGroupID.x);
  uint items = min(ITEMS, DIVIDE_UP(share.rows - share.first_row, 8) * WEIGHTS * CHUNKS);
  uint row = THREAD % 8, item = THREAD / 8;

  // Loads come back in order, so the input is asked for before the weights.
  Sixteen x[INPUT_ROUNDS], norm[INPUT_ROUNDS];
  UNROLL for (uint r = 0; r < INPUT_ROUNDS * STAGES_INPUT; ++r) {
    uint index = r * THREADS + THREAD;
    if (index >= SIXTEENS) continue;
    x[r] = load_sixteen(args.source, index);
    if (HAS_NORM != 0) norm[r] = load_sixteen(args.extra, index);
  }
  uint own_row = share.first_row + min(THREAD / 4, TILE_RESULTS - 1);
  float first_addend = addend(share, 0, min(own_row, share.rows - 1));

  BlockBits block;
  UnitBits bits[CHUNK_UNITS];
  if (item < items) {
    Address tile = tile_of(share, item / CHUNKS);
    uint unit = item % CHUNKS * CHUNK_UNITS;
    block = fetch_block(tile, row, unit);
    UNROLL for (uint u = 0; u < CHUNK_UNITS; ++u) {
      if (is_unit(unit + u)) bits[u] = fetch_unit(tile, row, unit + u);
    }
  }

  if (STAGES_INPUT != 0) {
    float total = 0;
    UNROLL for (uint r = 0; r < INPUT_ROUNDS; ++r) {
      uint index = r * THREADS + THREAD;
      if (index >= SIXTEENS) continue;
      total += sum_of_squares(x[r]);
      stage_sixteen(index, HAS_NORM != 0 ? times(x[r], norm[r]) : x[r]);
    }
    if (HAS_NORM != 0) {
      total = subgroupAdd(total);
      if (LANE == 0) squares[SUBGROUP_INDEX] = total;
    }
    barrier();
  }

  [[dont_unroll]] for (; item < items; item += THREADS / 8) {
    uint chunk = item % CHUNKS, next = item + THREADS / 8;
    bool more = ITEMS > THREADS / 8 && next < items;
    Address next_tile = tile_of(share, next / CHUNKS);
    uint next_unit = next % CHUNKS * CHUNK_UNITS;
    BlockBits this_block = block;
    if (more) block = fetch_block(next_tile, row, next_unit);

    float sums[TILE_TOKENS];
    UNROLL for (uint t = 0; t < TILE_TOKENS; ++t) sums[t] = 0;
    UNROLL for (uint u = 0; u < CHUNK_UNITS; ++u) {
      if (is_unit(chunk * CHUNK_UNITS + u)) {
        uint j = CHUNK_UNITS == 8 ? u : chunk * CHUNK_UNITS % 8 + u;
        Unit w = decode_unit(this_block, bits[u], row, j);
        FloatUnit floats = decode_floats(bits[u]);
        UNROLL for (uint t = 0; t < TILE_TOKENS; ++t) {
          uvec4 first = input_vector(t, chunk, u, 0), second = input_vector(t, chunk, u, 1);
          if (QUANTIZED) {
            vec4 summary = uintBitsToFloat(input_vector(t, chunk, u, 2));
            sums[t] = add_unit(sums[t], w, first, second, summary);
          } else {
            sums[t] = add_floats(sums[t], floats, uintBitsToFloat(first), uintBitsToFloat(second));
          }
        }
      }
      if (more && is_unit(next_unit + u)) bits[u] = fetch_unit(next_tile, row, next_unit + u);
    }
    UNROLL for (uint t = 0; t < TILE_TOKENS; ++t) item_sums[(t * ITEMS + item) * 8 + row] = sums[t];
  }
  barrier();
  finish(share, first_addend);
}
