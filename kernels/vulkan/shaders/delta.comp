// The gated delta rule. The grid is (parts of a head, value heads). A workgroup has TILE_ROWS of a
// head's value dimensions; LANES threads keep PART_ROWS of them, columns of the state, in registers.
// Tokens pass through shared memory TILE_TOKENS at a time. A launch for one token has whole heads,
// and may also convolve (TAPS), norm and gate.
#version 450
#include "prelude.glsl"
#include "convolution.glsl"

layout(push_constant) uniform Push { DeltaArguments args; };

const uint HEAD_QUADS = HEAD_SIZE / 4;
const uint OWN_QUADS = HEAD_QUADS / LANES;
const uint TOKEN_QUADS = 2 * HEAD_QUADS + TILE_ROWS / 4;
const uint RUN = TILE_TOKENS < 4 ? TILE_TOKENS : 4;  // Tokens unrolled, so that their loads overlap.
const uint INPUT_ROUNDS = DIVIDE_UP(TILE_TOKENS * TOKEN_QUADS, THREADS);

shared vec4 inputs[TILE_TOKENS * TOKEN_QUADS];  // Each token's query, key and values.
shared vec4 factors[TILE_TOKENS];  // The query's and the key's scales, their product, the decay.
shared float strengths[TILE_TOKENS];
shared float results[TILE_TOKENS * TILE_ROWS];

#define HEAD gl_WorkGroupID.y
#define FIRST_VALUE (HEAD * HEAD_SIZE + gl_WorkGroupID.x * TILE_ROWS)

// The quad of a row of `qkv` that goes to place `quad` of a token's inputs.
uint source_quad(uint quad) {
  if (quad >= 2 * HEAD_QUADS) return (2 * KEY_HEADS - 2) * HEAD_QUADS + FIRST_VALUE / 4 + quad;
  return (quad / HEAD_QUADS * KEY_HEADS + HEAD % KEY_HEADS) * HEAD_QUADS + quad % HEAD_QUADS;
}

vec4 convolve(uint quad, vec4 x, bool keeps) {
  uint position = load_word(args.step, 0);
  Floats4 state = Floats4(args.convolution_state);
  vec4 sum = vec4(0);
  UNROLL for (uint back = 0; back < TAPS; ++back) {
    vec4 past = back == 0 ? x : state.at[ring_index(position, back, quad * 4) / 4];
    UNROLL for (uint i = 0; i < 4; ++i) {
      uint tap = i * TAPS + TAPS - 1 - back;
      sum[i] += past[i] * load_floats4(args.taps, quad * TAPS + tap / 4)[tap % 4];
    }
  }
  if (keeps) state.at[ring_index(position, 0, quad * 4) / 4] = x;
  return vec4(silu(sum.x), silu(sum.y), silu(sum.z), silu(sum.w));
}

// What a thread fetches ahead: its share of the inputs, and one token's decay and strength.
vec4 fetched[INPUT_ROUNDS];
vec2 fetched_gates;

void fetch_tokens(uint first) {
  UNROLL for (uint r = 0; r < INPUT_ROUNDS; ++r) {
    uint item = r * THREADS + THREAD, quad = item % TOKEN_QUADS;
    if (item >= TILE_TOKENS * TOKEN_QUADS) continue;
    uint token = min(first + item / TOKEN_QUADS, args.tokens - 1);
    fetched[r] = load_floats4(row_at(args.qkv, token, args.qkv_stride), source_quad(quad));
    if (TAPS != 0) {
      fetched[r] = convolve(source_quad(quad), fetched[r], HEAD < KEY_HEADS || quad >= 2 * HEAD_QUADS);
    }
  }
  uint token = min(first + min(THREAD / LANES, TILE_TOKENS - 1), args.tokens - 1);
  fetched_gates = vec2(load_float(row_at(args.alpha, token, args.alpha_stride), HEAD),
                       load_float(row_at(args.beta, token, args.beta_stride), HEAD));
}

float softplus(float x) {
  float small = exp(-abs(x));  // log(1 + small) loses it when it is tiny.
  return max(x, 0.0) + (small < 0.01 ? small * (1.0 - 0.5 * small) : log(1.0 + small));
}

// LANES threads work out the factors of one token.
void find_factors(uint count, float decay, float alpha_bias) {
  uint t = min(THREAD / LANES, TILE_TOKENS - 1);
  vec3 sums = vec3(0);
  UNROLL for (uint i = 0; i < OWN_QUADS; ++i) {
    uint at = t * TOKEN_QUADS + i * LANES + THREAD % LANES;
    vec4 q = inputs[at], k = inputs[at + HEAD_QUADS];
    sums += vec3(dot(q, q), dot(k, k), dot(q, k));
  }
  UNROLL for (uint i = 0; i < 3; ++i) sums[i] = team_sum(sums[i], LANES);
  if (THREAD != t * LANES) return;
  // Past the last token the state neither decays nor changes.
  float kept = t < count ? exp(decay * softplus(fetched_gates.x + alpha_bias)) : 1.0;
  factors[t] = vec4(inversesqrt((sums.x + args.epsilon) * HEAD_SIZE), inversesqrt(sums.y + args.epsilon),
                    sums.z, kept);
  strengths[t] = t < count ? sigmoid(fetched_gates.y) : 0.0;
}

vec4 state[PART_ROWS * OWN_QUADS];

uint own_column(uint c) { return c * (THREADS / LANES) + THREAD / LANES; }

// A head's state is, for each quad of key dimensions, that quad of every column.
uint state_at(uint n) {
  uint quad = n % OWN_QUADS * LANES + THREAD % LANES;
  return (HEAD * (HEAD_QUADS - 1) + quad) * HEAD_SIZE + FIRST_VALUE + own_column(n / OWN_QUADS);
}

void advance(uint t) {
  uint at = t * TOKEN_QUADS + THREAD % LANES;
  vec4 queries[OWN_QUADS], keys[OWN_QUADS], f = factors[t];
  UNROLL for (uint i = 0; i < OWN_QUADS; ++i) {
    queries[i] = inputs[at + i * LANES];
    keys[i] = inputs[at + HEAD_QUADS + i * LANES];
  }
  UNROLL for (uint c = 0; c < PART_ROWS; ++c) {
    // Both products are with the old state, so that neither waits for the update.
    vec4 by_key = vec4(0), by_query = vec4(0);
    UNROLL for (uint i = 0; i < OWN_QUADS; ++i) {
      by_key += state[c * OWN_QUADS + i] * keys[i];
      by_query += state[c * OWN_QUADS + i] * queries[i];
    }
    float recalled = team_sum(by_key.x + by_key.y + (by_key.z + by_key.w), LANES);
    float answered = team_sum(by_query.x + by_query.y + (by_query.z + by_query.w), LANES);
    uint column = own_column(c);
    float value = inputs[t * TOKEN_QUADS + 2 * HEAD_QUADS + column / 4][column % 4];
    float change = f.y * strengths[t] * (value - f.w * f.y * recalled);
    UNROLL for (uint i = 0; i < OWN_QUADS; ++i) {
      state[c * OWN_QUADS + i] = state[c * OWN_QUADS + i] * f.w + keys[i] * change;
    }
    if (THREAD % LANES == 0) results[t * TILE_ROWS + column] = f.x * (f.w * answered + change * f.z);
  }
}

void main() {
  float decay = load_float(args.decay, HEAD), alpha_bias = load_float(args.alpha_bias, HEAD);
  float weight = HAS_NORM != 0 ? load_float(args.norm, THREAD % TILE_ROWS) : 1.0;
  float gate = HAS_GATE != 0 ? load_float(args.gate, FIRST_VALUE + THREAD % TILE_ROWS) : 0.0;
  UNROLL for (uint i = 0; i < PART_ROWS * OWN_QUADS; ++i) state[i] = Floats4(args.state).at[state_at(i)];
  fetch_tokens(0);

  for (uint first = 0; first < args.tokens; first += TILE_TOKENS) {
    UNROLL for (uint r = 0; r < INPUT_ROUNDS; ++r) {
      uint item = r * THREADS + THREAD;
      if (item < TILE_TOKENS * TOKEN_QUADS) inputs[item] = fetched[r];
    }
    barrier();
    uint count = min(TILE_TOKENS, args.tokens - first);
    find_factors(count, decay, alpha_bias);
    barrier();
    if (TAPS == 0 && first + TILE_TOKENS < args.tokens) fetch_tokens(first + TILE_TOKENS);
    for (uint t = 0; t < count; t += RUN) {
      UNROLL for (uint i = 0; i < RUN; ++i) advance(t + i);
    }
    if (first + TILE_TOKENS >= args.tokens) {
      UNROLL for (uint i = 0; i < PART_ROWS * OWN_QUADS; ++i) Floats4(args.state).at[state_at(i)] = state[i];
    }
    barrier();

    float factor = HAS_GATE != 0 ? weight * silu(gate) : weight;
    if (HAS_NORM != 0) {
      float squares = 0;
      for (uint i = LANE; i < HEAD_SIZE; i += SUBGROUP) squares += results[i] * results[i];
      factor *= inversesqrt(subgroupAdd(squares) / HEAD_SIZE + args.norm_epsilon);
    }
    for (uint i = THREAD; i < count * TILE_ROWS; i += THREADS) {
      Address row = row_at(args.result, first + i / TILE_ROWS, args.result_stride);
      Floats(row).at[FIRST_VALUE + i % TILE_ROWS] = results[i] * factor;
    }
  }
}
