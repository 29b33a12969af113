// What every kernel has after its language's prelude. Workgroups are one-dimensional, and made of
// full subgroups.
#include "arguments.inc"

#define LANE (THREAD % SUBGROUP)
#define SUBGROUP_INDEX (THREAD / SUBGROUP)
#define SUBGROUPS (THREADS / SUBGROUP)
#define FLAT_INDEX ((GRID_Y * GRID_WIDTH + GRID_X) * THREADS + THREAD)
#define DIVIDE_UP(value, divisor) (((value) + (divisor) - 1u) / (divisor))

// A kernel WITH_EARLY_START may begin while those before it still run. Until it has called this it
// writes nothing, and reads only what no launch of the step writes.
#ifndef STARTS_EARLY
#define await_inputs()
#endif

// Without a CLUSTER, a workgroup is one by itself. A shared float is set in every member.
#ifndef HAS_CLUSTERS
#define cluster_sync group_sync
#define set_in_cluster(shared_float, value) (shared_float = (value))
#endif

uint umin(uint a, uint b) { return min(a, b); }

// The address of a view's row.
Address row_at(Address view, uint row, uint stride) { return view + to_size(row) * (stride * 4u); }

uint word_of(uint4 words, uint index) {
  return index < 2u ? (index == 0u ? words.x : words.y) : (index == 2u ? words.z : words.w);
}

float float_of(float4 floats, uint index) {
  return index < 2u ? (index == 0u ? floats.x : floats.y) : (index == 2u ? floats.z : floats.w);
}

float2 first_pair(float4 v) { return make_float2(v.x, v.y); }
float2 last_pair(float4 v) { return make_float2(v.z, v.w); }
uint even_halves(float4 v) { return pack_halves(make_float2(v.x, v.z)); }
uint odd_halves(float4 v) { return pack_halves(make_float2(v.y, v.w)); }
float sum_of(float4 floats) { return floats.x + floats.y + (floats.z + floats.w); }
float greatest_of(float4 v) { return fmax(fmax(v.x, v.y), fmax(v.z, v.w)); }
float low_half(uint word) { return unpack_halves(word).x; }
float high_half(uint word) { return unpack_halves(word).y; }
int signed_byte(uint word, uint index) { return signed_bits(word, index * 8u, 8u); }

#define SIGMOID_BY(exponential, x) (1.0f / (1.0f + exponential(fmin(-(x), 80.0f))))
float sigmoid(float x) { return SIGMOID_BY(native_exp, x); }
float silu(float x) { return x * sigmoid(x); }

// Of a running softmax whose peak may have risen. native_exp2(0) need not be 1, and a long context
// would compound the error.
float rescaling(float old_peak, float peak) {
  return old_peak == peak ? 1.0f : native_exp2(old_peak - peak);
}

// In the order of gannet::Activation.
float activate(float x) {
  if (ACTIVATION == 3u) return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x));
  return ACTIVATION == 0u ? x : ACTIVATION == 1u ? silu(x) : sigmoid(x);
}

// Over aligned runs of `lanes` lanes, a power of two.
float team_sum(float value, uint lanes) {
  UNROLL for (uint bit = 1u; bit < lanes; bit *= 2u) value += swap_float(value, bit);
  return value;
}

#include "formats.inc"
