// The kernels' dialect (see docs/gpu.md) in CUDA C++. The host puts each kernel in a namespace of
// its own, where these names hide CUDA's, and writes the function that calls its enter().

#define __global
#define __local
#define __private
#define __asm__ asm
#define FIXED constexpr uint
#define UNROLL _Pragma("unroll")

#define THREAD threadIdx.x
#define GRID_X blockIdx.x
#define GRID_Y (blockIdx.y - FIRST_GROUP)
#define GRID_Z blockIdx.z
#define GRID_WIDTH gridDim.x
#define GRID_HEIGHT gridDim.y

// Types, and the ways between them.
using ushort = unsigned short;
using uint = unsigned;
template <typename T> struct alignas(8) Two { T x, y; };
template <typename T> struct alignas(16) Four { T x, y, z, w; };
using uint2 = Two<uint>;
using uint4 = Four<uint>;
using float2 = Two<float>;
using float4 = Four<float>;

#define MAKERS(T)                                                  \
  T##2 make_##T##2(T x) { return {x, x}; }                         \
  T##2 make_##T##2(T x, T y) { return {x, y}; }                    \
  T##4 make_##T##4(T x) { return {x, x, x, x}; }                   \
  T##4 make_##T##4(T x, T y, T z, T w) { return {x, y, z, w}; }    \
  T##4 make_##T##4(T##2 a, T z, T w) { return {a.x, a.y, z, w}; }  \
  T##4 make_##T##4(T##2 a, T##2 b) { return {a.x, a.y, b.x, b.y}; }
MAKERS(uint)
MAKERS(float)

#define EACH_OF(function, v) {function(v.x), function(v.y), function(v.z), function(v.w)}
#define EACH_OF_BOTH(function, a, b) \
  {function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w)}
#define as_uint __float_as_uint
#define as_float __uint_as_float
uint4 as_uint4(float4 v) { return EACH_OF(as_uint, v); }
float4 as_float4(uint4 v) { return EACH_OF(as_float, v); }
#define shared_address(pointer) uint(__cvta_generic_to_shared(pointer))

// Arithmetic.
#define OPERATORS(T, op, assign)                                                                 \
  T##2 operator op(T##2 a, T##2 b) { return {a.x op b.x, a.y op b.y}; }                          \
  T##4 operator op(T##4 a, T##4 b) { return {a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w}; }  \
  T##2 operator op(T##2 a, T b) { return a op make_##T##2(b); }                                  \
  T##4 operator op(T##4 a, T b) { return a op make_##T##4(b); }                                  \
  T##2 operator op(T a, T##2 b) { return make_##T##2(a) op b; }                                  \
  T##4 operator op(T a, T##4 b) { return make_##T##4(a) op b; }                                  \
  template <typename Other> void operator assign(Two<T>& a, Other b) { a = a op b; }             \
  template <typename Other> void operator assign(Four<T>& a, Other b) { a = a op b; }
OPERATORS(float, +, +=)
OPERATORS(float, -, -=)
OPERATORS(float, *, *=)
OPERATORS(uint, +, +=)
OPERATORS(uint, *, *=)
OPERATORS(uint, ^, ^=)
float4 operator-(float4 v) { return EACH_OF(-, v); }

#define exp expf
#define log logf
#define log2 log2f
#define rint rintf
#define rsqrt rsqrtf
#define native_cos __cosf
#define native_sin __sinf
#define native_exp __expf
#define native_exp2 exp2f
#define count_bits __popc

template <typename T> T min(T a, T b) { return a < b ? a : b; }
template <typename T> T max(T a, T b) { return a < b ? b : a; }
uint4 max(uint4 a, uint4 b) { return EACH_OF_BOTH(max<uint>, a, b); }
float fabs(float x) { return fabsf(x); }
float4 fabs(float4 v) { return EACH_OF(fabsf, v); }
float4 floor(float4 v) { return EACH_OF(floorf, v); }
float fmin(float a, float b) { return fminf(a, b); }
float4 fmin(float4 a, float b) { return EACH_OF_BOTH(fminf, a, make_float4(b)); }
float fmax(float a, float b) { return fmaxf(a, b); }
float2 fmax(float2 a, float2 b) { return {fmaxf(a.x, b.x), fmaxf(a.y, b.y)}; }
float4 fmax(float4 a, float4 b) { return EACH_OF_BOTH(fmaxf, a, b); }
float fma(float a, float b, float c) { return fmaf(a, b, c); }
float4 fma(float4 a, float4 b, float4 c) {
  return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}
float dot(float2 a, float2 b) { return fmaf(a.y, b.y, a.x * b.x); }
float dot(float4 a, float4 b) { return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x))); }

int signed_bits(uint word, uint at, uint count) {
  return int(word << (32u - at - count)) >> (32u - count);
}

uint insert_bits(uint word, uint field, uint at, uint count) {
  return word ^ ((word ^ field << at) & ((1u << count) - 1u) << at);
}

#include "ptx.inc"

// Between threads.
#define group_sync __syncthreads
#define group_sync_with_memory __syncthreads
#define GROUPS_MEET
#define memory_sync __threadfence
#define count_up(address, index) atomicAdd((uint*)(address) + (index), 1u)
float4 read_published(const char* address, uint index) {
  ::float4 v = __ldcg((const ::float4*)address + index);
  return {v.x, v.y, v.z, v.w};
}

#define HAS_CLUSTERS
#undef CLUSTER_ATTRIBUTE
#if CLUSTER != 0
#define CLUSTER_ATTRIBUTE __cluster_dims__(CLUSTER, 1, 1)
void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
void set_in_cluster(float& shared_float, float value) {
  UNROLL for (uint member = 0u; member < CLUSTER; ++member) {
    asm volatile("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1;"
                 "  st.shared::cluster.f32 [at], %2; }"
                 ::"r"(shared_address(&shared_float)), "r"(member), "f"(value) : "memory");
  }
}
#else
#define CLUSTER_ATTRIBUTE
void cluster_sync() { group_sync(); }
void set_in_cluster(float& shared_float, float value) { shared_float = value; }
#endif

#include "c_prelude.inc"
#ifdef MATRICES
#include "ptx_matrices.inc"
#endif

// Between launches.
#define STARTS_EARLY
#ifdef USE_DEPENDENT_LAUNCH
void let_next_start() { asm volatile("griddepcontrol.launch_dependents;"); }
void await_inputs() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
void let_next_start() {}
void await_inputs() {}
#endif

// A kernel with no shared memory leaves that struct undefined.
template <typename T> constexpr uint size_of(decltype(sizeof(T))) { return sizeof(T); }
template <typename T> constexpr uint size_of(...) { return 0u; }

#define WITH_NOTHING
#define WITH_SHARED me.shared_memory = (Shared*)all_shared_memory;
#define WITH_OWN Own own_memory; me.own_memory = &own_memory;
#define WITH_PART Part part_memory; me.part_memory = &part_memory;
#define WITH_EARLY_START starts_early = true;
#define ENTRY(memory)                                     \
  constexpr uint shared_bytes = size_of<Shared>(0);       \
  void enter(const Arguments& arguments) {                \
    Thread me = {&arguments, nullptr, nullptr, nullptr};  \
    bool starts_early = false;                            \
    memory                                                \
    let_next_start();                                     \
    if (!starts_early) await_inputs();                    \
    run(me);                                              \
  }
