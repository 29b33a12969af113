// Attention for a few tokens. The grid is (splits of the positions, sets of TILE_HEADS query heads
// that share a KV head, tokens). A team of LANES threads takes TILE_POSITIONS positions at a time,
// with a running softmax of its own. Teams merge in shared memory; splits merge in `scratch`, by the
// workgroup that finishes last. With APPENDS the kernel also writes the one token to an f16 cache.
#version 450
#include "prelude.glsl"
#include "cache.glsl"

shared float heads[(TILE_HEADS + 2) * HEAD_SIZE];  // The queries, then the new key and value.
#include "heads.glsl"

const uint TEAMS = THREADS / LANES;
const uint STEP = TEAMS * TILE_POSITIONS;
const uint OWN_PIECES = DIVIDE_UP(HEAD_PIECES, LANES);
const uint HEAD_QUADS = HEAD_SIZE / 4;

shared vec4 subgroup_sums[SUBGROUPS * TILE_HEADS * HEAD_QUADS];
shared vec2 subgroup_weights[SUBGROUPS * TILE_HEADS];  // The peak score, and the weights' total.
shared bool is_last;

layout(buffer_reference, std430, buffer_reference_align = 16) coherent buffer Splits { vec4 at[]; };

#define FIRST_HEAD (gl_WorkGroupID.y * TILE_HEADS)
#define KEY_HEAD (FIRST_HEAD / GROUP)
#define TOKEN gl_WorkGroupID.z

PieceBits keys[TILE_POSITIONS * OWN_PIECES], values[TILE_POSITIONS * OWN_PIECES];
Piece queries[TILE_HEADS * OWN_PIECES], sums[TILE_HEADS * OWN_PIECES];
float peaks[TILE_HEADS], totals[TILE_HEADS], scores[TILE_HEADS * TILE_POSITIONS];

bool has_piece(uint i) { return HEAD_PIECES % LANES == 0 || i * LANES + THREAD % LANES < HEAD_PIECES; }
uint own_piece(uint i) { return has_piece(i) ? i * LANES + THREAD % LANES : 0; }
uint own_position(uint base, uint u) { return base + u * TEAMS + THREAD / LANES; }

void fetch(uint kind, uint base, uint end) {
  UNROLL for (uint n = 0; n < TILE_POSITIONS * OWN_PIECES; ++n) {
    uint position = min(own_position(base, n / OWN_PIECES), end - 1), piece = own_piece(n % OWN_PIECES);
    if (kind == KEY) keys[n] = fetch_piece(args.keys, KEY_FORMAT, position, KEY_HEAD, piece);
    if (kind == VALUE) values[n] = fetch_piece(args.values, VALUE_FORMAT, position, KEY_HEAD, piece);
  }
}

// The new token's key and value may not have reached the cache: they come from shared memory.
void take_new_token(uint base, uint position) {
  UNROLL for (uint n = 0; n < TILE_POSITIONS * OWN_PIECES; ++n) {
    if (own_position(base, n / OWN_PIECES) < position) continue;
    uint piece = own_piece(n % OWN_PIECES);
    keys[n].low = pack_halves(head_piece(TILE_HEADS * HEAD_SIZE, piece));
    values[n].low = pack_halves(head_piece((TILE_HEADS + 1) * HEAD_SIZE, piece));
  }
}

void score(uint base, uint end) {
  UNROLL for (uint u = 0; u < TILE_POSITIONS; ++u) {
    UNROLL for (uint h = 0; h < TILE_HEADS; ++h) {
      float sum = 0;
      UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
        Piece key = decode_piece(KEY_FORMAT, keys[u * OWN_PIECES + i]);
        Piece query = queries[h * OWN_PIECES + i];
        sum += dot(key.low, query.low) + dot(key.high, query.high);
      }
      sum = team_sum(sum, LANES);
      scores[h * TILE_POSITIONS + u] = own_position(base, u) < end ? sum : NO_SCORE;
    }
  }
}

void raise_peak(uint h, float peak) {
  float factor = exp2(peaks[h] - peak);
  peaks[h] = peak;
  totals[h] *= factor;
  UNROLL for (uint n = h * OWN_PIECES; n < (h + 1) * OWN_PIECES; ++n) {
    sums[n] = Piece(sums[n].low * factor, sums[n].high * factor);
  }
}

void accumulate() {
  UNROLL for (uint h = 0; h < TILE_HEADS; ++h) {
    float peak = peaks[h];
    UNROLL for (uint u = 0; u < TILE_POSITIONS; ++u) peak = max(peak, scores[h * TILE_POSITIONS + u]);
    raise_peak(h, peak);
    UNROLL for (uint u = 0; u < TILE_POSITIONS; ++u) {
      float weight = exp2(scores[h * TILE_POSITIONS + u] - peak);
      totals[h] += weight;
      UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
        Piece value = decode_piece(VALUE_FORMAT, values[u * OWN_PIECES + i]);
        sums[h * OWN_PIECES + i].low += weight * value.low;
        sums[h * OWN_PIECES + i].high += weight * value.high;
      }
    }
  }
}

vec4 over_teams(vec4 value) {
  UNROLL for (uint bit = LANES; bit < SUBGROUP; bit *= 2) value += subgroupShuffleXor(value, bit);
  return value;
}

void merge_teams() {
  UNROLL for (uint h = 0; h < TILE_HEADS; ++h) {
    uint slot = SUBGROUP_INDEX * TILE_HEADS + h;
    raise_peak(h, subgroupMax(peaks[h]));
    float total = over_teams(vec4(totals[h])).x;
    if (LANE == 0) subgroup_weights[slot] = vec2(peaks[h], total);
    UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
      vec4 low = over_teams(sums[h * OWN_PIECES + i].low);
      vec4 high = over_teams(sums[h * OWN_PIECES + i].high);
      if (LANE >= LANES || !has_piece(i)) continue;
      subgroup_sums[slot * HEAD_QUADS + 2 * own_piece(i)] = low;
      subgroup_sums[slot * HEAD_QUADS + 2 * own_piece(i) + 1] = high;
    }
  }
}

// Four values of one head's weighted sum, over some of the positions.
struct Partial {
  vec4 sum;
  vec2 weights;  // As in subgroup_weights.
};

Partial merge(Partial a, Partial b) {
  float peak = max(a.weights.x, b.weights.x);
  float of_a = exp2(a.weights.x - peak), of_b = exp2(b.weights.x - peak);
  return Partial(a.sum * of_a + b.sum * of_b, vec2(peak, a.weights.y * of_a + b.weights.y * of_b));
}

// A split's record is its weights and then its sum.
uint record_at(uint h, uint split) {
  return ((TOKEN * HEADS + FIRST_HEAD + h) * gl_NumWorkGroups.x + split) * (HEAD_QUADS + 1);
}

void write_quad(uint item, Partial whole) {
  uint column = FIRST_HEAD * HEAD_SIZE + item * 4;
  UNROLL for (uint i = 0; i < 4; ++i) write_result(TOKEN, column + i, whole.sum[i] / whole.weights.y);
}

void merge_subgroups(uint splits) {
  for (uint item = THREAD; item < TILE_HEADS * HEAD_QUADS; item += THREADS) {
    uint h = item / HEAD_QUADS;
    Partial whole = Partial(vec4(0), vec2(NO_PEAK, 0));
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) {
      whole.weights.x = max(whole.weights.x, subgroup_weights[s * TILE_HEADS + h].x);
    }
    UNROLL for (uint s = 0; s < SUBGROUPS; ++s) {
      vec2 weights = subgroup_weights[s * TILE_HEADS + h];
      float factor = exp2(weights.x - whole.weights.x);
      whole.sum += factor * subgroup_sums[s * TILE_HEADS * HEAD_QUADS + item];
      whole.weights.y += factor * weights.y;
    }
    if (splits == 1) {
      write_quad(item, whole);
      continue;
    }
    uint record = record_at(h, gl_WorkGroupID.x);
    if (item % HEAD_QUADS == 0) Splits(args.scratch).at[record] = whole.weights.xyxy;
    Splits(args.scratch).at[record + 1 + item % HEAD_QUADS] = whole.sum;
  }
}

void merge_splits(uint splits) {
  memoryBarrierBuffer();
  barrier();
  if (THREAD == 0) {
    uint counter = TOKEN * gl_NumWorkGroups.y + gl_WorkGroupID.y;
    is_last = atomicAdd(Words(args.counters).at[counter], 1) == splits - 1;
    if (is_last) Words(args.counters).at[counter] = 0;
    memoryBarrierBuffer();
  }
  barrier();
  if (!is_last) return;
  const uint batch = 8;  // Loads in flight.
  for (uint item = THREAD; item < TILE_HEADS * HEAD_QUADS; item += THREADS) {
    Partial whole = Partial(vec4(0), vec2(NO_PEAK, 0)), parts[batch];
    for (uint first = 0; first < splits; first += batch) {
      UNROLL for (uint s = 0; s < batch; ++s) {
        uint record = record_at(item / HEAD_QUADS, min(first + s, splits - 1));
        parts[s] = Partial(Splits(args.scratch).at[record + 1 + item % HEAD_QUADS],
                           Splits(args.scratch).at[record].xy);
      }
      UNROLL for (uint s = 0; s < batch; ++s) {
        if (first + s < splits) whole = merge(whole, parts[s]);
      }
    }
    write_quad(item, whole);
  }
}

void main() {
  uint position = load_word(args.step, 0) + TOKEN, seen = position + 1 - first_seen(position);
  uint span = DIVIDE_UP(seen, STEP * gl_NumWorkGroups.x) * STEP, splits = DIVIDE_UP(seen, span);
  if (gl_WorkGroupID.x >= splits) return;
  uint begin = first_seen(position) + gl_WorkGroupID.x * span, end = min(begin + span, position + 1);
  fetch(KEY, begin, end);
  fetch(VALUE, begin, end);

  bool appends = APPENDS != 0 && end > position;
  for (uint slot = SUBGROUP_INDEX; slot < TILE_HEADS + (appends ? 2 : 0); slot += SUBGROUPS) {
    uint kind = slot < TILE_HEADS ? QUERY : KEY + slot - TILE_HEADS;
    prepare_head(kind, TOKEN, kind == QUERY ? FIRST_HEAD + slot : KEY_HEAD, position, slot * HEAD_SIZE);
  }
  barrier();
  for (uint i = THREAD; appends && FIRST_HEAD % GROUP == 0 && i < 2 * HEAD_PIECES; i += THREADS) {
    store_piece(i < HEAD_PIECES ? args.keys : args.values, F16, position, KEY_HEAD, i % HEAD_PIECES,
                head_piece(TILE_HEADS * HEAD_SIZE, i));
  }

  const Piece zero = Piece(vec4(0), vec4(0));
  UNROLL for (uint h = 0; h < TILE_HEADS; ++h) {
    peaks[h] = NO_PEAK;
    totals[h] = 0;
    UNROLL for (uint i = 0; i < OWN_PIECES; ++i) {
      queries[h * OWN_PIECES + i] = has_piece(i) ? head_piece(h * HEAD_SIZE, own_piece(i)) : zero;
      sums[h * OWN_PIECES + i] = zero;
    }
  }
  for (uint base = begin; base < end; base += STEP) {
    bool more = base + STEP < end;
    if (appends && !more) take_new_token(base, position);
    score(base, end);
    if (more) fetch(KEY, base + STEP, end);
    accumulate();
    if (more) fetch(VALUE, base + STEP, end);
  }
  merge_teams();
  barrier();
  merge_subgroups(splits);
  if (splits > 1) merge_splits(splits);
}
