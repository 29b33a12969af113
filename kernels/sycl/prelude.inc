// The kernels' dialect (see docs/gpu.md) in DPC++'s device C++. It calls SPIR-V's functions
// directly, because a kernel that includes sycl.hpp takes 5 s to build, not 0.1 s.

#define __global __attribute__((opencl_global))
#define __local __attribute__((opencl_local))
#define __private
#define FIXED constexpr uint
#define LOCAL_VARIABLE static __local
#define IR_ATTRIBUTE(name, value) [[__sycl_detail__::add_ir_attributes_function(name, value)]]
#define KERNEL \
  extern "C" IR_ATTRIBUTE("sycl-nd-range-kernel", 3) [[sycl::reqd_sub_group_size(SUBGROUP)]]
#ifdef ON_GPU
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

// Types, and the ways between them.
template <typename T, int size>
using Vector = T __attribute__((ext_vector_type(size)));
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using size_t = ulong;
using uint2 = Vector<uint, 2>;
using uint4 = Vector<uint, 4>;
using float2 = Vector<float, 2>;
using float4 = Vector<float, 4>;
struct PACKED { ulong words[16]; };

// The plus makes a copy. Given a vector's element itself, the builtin reads the vector's first.
#define as_uint(value) __builtin_bit_cast(uint, +(value))
#define as_uint4(value) __builtin_bit_cast(uint4, +(value))
#define as_float(value) __builtin_bit_cast(float, +(value))
#define as_float4(value) __builtin_bit_cast(float4, +(value))
#define MAKERS(T)                                                  \
  T##2 make_##T##2(T x) { return {x, x}; }                         \
  T##2 make_##T##2(T x, T y) { return {x, y}; }                    \
  T##4 make_##T##4(T x) { return {x, x, x, x}; }                   \
  T##4 make_##T##4(T x, T y, T z, T w) { return {x, y, z, w}; }    \
  T##4 make_##T##4(T##2 a, T z, T w) { return {a.x, a.y, z, w}; }  \
  T##4 make_##T##4(T##2 a, T##2 b) { return {a.x, a.y, b.x, b.y}; }
MAKERS(uint)
MAKERS(float)

float2 unpack_halves(uint word) {
  return __builtin_convertvector(__builtin_bit_cast(Vector<_Float16, 2>, word), float2);
}
uint pack_halves(float2 pair) {
  return __builtin_bit_cast(uint, __builtin_convertvector(pair, Vector<_Float16, 2>));
}

// Arithmetic.
#define exp __spirv_ocl_exp
#define fabs __spirv_ocl_fabs
#define floor __spirv_ocl_floor
#define log __spirv_ocl_log
#define log2 __spirv_ocl_log2
#define rint __spirv_ocl_rint
#define rsqrt __spirv_ocl_rsqrt
#define native_cos __spirv_ocl_native_cos
#define native_sin __spirv_ocl_native_sin
#define native_exp __spirv_ocl_native_exp
#define native_exp2 __spirv_ocl_native_exp2
#define fmax __spirv_ocl_fmax
#define fmin __spirv_ocl_fmin
#define fma __spirv_ocl_fma
#define count_bits __builtin_popcount

template <typename T> T min(T a, T b) { return a < b ? a : b; }
template <typename T> T max(T a, T b) { return a < b ? b : a; }
float dot(float2 a, float2 b) { return a.x * b.x + a.y * b.y; }
float dot(float4 a, float4 b) { return dot(a.xy, b.xy) + dot(a.zw, b.zw); }

int signed_bits(uint word, uint at, uint count) {
  return int(word << (32u - at - count)) >> (32u - count);
}

uint insert_bits(uint word, uint field, uint at, uint count) {
  return word ^ ((word ^ field << at) & ((1u << count) - 1u) << at);
}

#ifdef ON_GPU
// This is meant to become one instruction.
int native_dot4(uint a, uint b, int sum) {
  auto x = __builtin_bit_cast(Vector<signed char, 4>, a);
  auto y = __builtin_bit_cast(Vector<signed char, 4>, b);
  return x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w + sum;
}
#else
#define NO_NATIVE_DOT4  // On the CPU runtime, dot4's plain loop is twice as fast.
#endif

// Threads.
extern "C" const Vector<ulong, 3> __spirv_BuiltInLocalInvocationId, __spirv_BuiltInWorkgroupId,
    __spirv_BuiltInNumWorkgroups;
#define THREAD uint(__spirv_BuiltInLocalInvocationId.x)
#define GRID_X uint(__spirv_BuiltInWorkgroupId.x)
#define GRID_Y uint(__spirv_BuiltInWorkgroupId.y)
#define GRID_Z uint(__spirv_BuiltInWorkgroupId.z)
#define GRID_WIDTH uint(__spirv_BuiltInNumWorkgroups.x)
#define GRID_HEIGHT uint(__spirv_BuiltInNumWorkgroups.y)

template <typename T>
extern __attribute__((sycl_device, convergent)) T __spirv_SubgroupShuffleXorINTEL(T, uint bit);
constexpr int workgroup_scope = 2, subgroup_scope = 3, ordered_local_memory = 0x110,
              ordered_memory = 0x310;
#define swap_word __spirv_SubgroupShuffleXorINTEL
#define subgroup_sync() __spirv_ControlBarrier(subgroup_scope, subgroup_scope, ordered_local_memory)
#define group_sync() __spirv_ControlBarrier(workgroup_scope, workgroup_scope, ordered_local_memory)
#define group_sync_with_memory() \
  __spirv_ControlBarrier(workgroup_scope, workgroup_scope, ordered_memory)

#include "c_prelude.inc"
#include "c_entry.inc"
