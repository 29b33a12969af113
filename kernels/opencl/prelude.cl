// The kernels' dialect (see docs/gpu.md) in OpenCL C 1.2. The host defines a USE_ macro for each
// feature of the device.

#define FIXED __constant uint
#define LOCAL_VARIABLE __local
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) SUBGROUP_ATTRIBUTE
#define PACKED ulong16
#ifdef USE_UNROLLING
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

#define THREAD ((uint)get_local_id(0))
#define GRID_X ((uint)get_group_id(0))
#define GRID_Y ((uint)get_group_id(1))
#define GRID_Z ((uint)get_group_id(2))
#define GRID_WIDTH ((uint)get_num_groups(0))
#define GRID_HEIGHT ((uint)get_num_groups(1))

// Types, and the ways between them.
#define make_uint2 (uint2)
#define make_uint4 (uint4)
#define make_float2 (float2)
#define make_float4 (float4)
#define count_bits popcount

int signed_bits(uint word, uint at, uint count) {
  return as_int(word << (32u - at - count)) >> (32u - count);
}

uint insert_bits(uint word, uint field, uint at, uint count) {
  return bitselect(word, field << at, ((1u << count) - 1u) << at);
}

#ifdef USE_PTX
#define SUBGROUP_ATTRIBUTE
#define shared_address(pointer) ((uint)(size_t)(pointer))
#include "ptx.inc"
#else
#include "standard.cl"
#endif

#define group_sync() barrier(CLK_LOCAL_MEM_FENCE)
#define group_sync_with_memory() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#include "c_prelude.inc"
#include "c_entry.inc"
#ifdef MATRICES
#include "ptx_matrices.inc"
#endif
