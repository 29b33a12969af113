// The kernels' dialect (see docs/gpu.md) in GLSL. Memory is reached by address, so there are no
// descriptors and no limit on a binding's size.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#ifdef INTEGER_DOT
#extension GL_EXT_integer_dot_product : require
#endif
#if defined(MATRICES) || defined(DOT2)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#ifdef MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#ifdef DOT2
#extension GL_EXT_spirv_intrinsics : require
#endif

// The default only has to keep the compiler's trial array sizes above zero.
#define CONSTANT(id, name) layout(constant_id = id) const uint name = 32;
#include "constants.inc"
layout(local_size_x_id = 0) in;

// Declarations.
#define FIXED const uint
#define STRUCT(name) struct name
#define ARGUMENTS(name, addresses) struct name
#define USE_ARGUMENTS(Type) layout(push_constant) uniform Push { Type args; }
#define SHARED shared struct Shared
#define OWN struct Own
#define PART struct Part
#define NAMED(name) name
#define Thread int
#define ENTRY(memory) void main() { run(0); }
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]
#define PRECISE precise

#define THREAD gl_LocalInvocationID.x
#define GRID_X gl_WorkGroupID.x
#define GRID_Y gl_WorkGroupID.y
#define GRID_Z gl_WorkGroupID.z
#define GRID_WIDTH gl_NumWorkGroups.x
#define GRID_HEIGHT gl_NumWorkGroups.y

// Types, and the ways between them.
#define Address uint64_t
#define uint2 uvec2
#define uint4 uvec4
#define float2 vec2
#define float4 vec4
#define make_uint2 uvec2
#define make_uint4 uvec4
#define make_float2 vec2
#define make_float4 vec4
#define to_size uint64_t
#define to_int int
#define to_uint uint
#define to_float float
#define as_uint floatBitsToUint
#define as_uint4 floatBitsToUint
#define as_float uintBitsToFloat
#define as_float4 uintBitsToFloat
#define unpack_halves unpackHalf2x16
#define pack_halves packHalf2x16
#define SHARED_FLOAT(vectors, index) vectors[(index) / 4u][(index) % 4u]

// Arithmetic.
#define fabs abs
#define fmin min
#define fmax max
#define count_bits(word) uint(bitCount(word))
#define rint roundEven
#define rsqrt inversesqrt
#define native_cos cos
#define native_exp exp
#define native_exp2 exp2
#define native_sin sin
int signed_bits(uint word, uint at, uint count) {
  return bitfieldExtract(int(word), int(at), int(count));
}
uint insert_bits(uint word, uint field, uint at, uint count) {
  return bitfieldInsert(word, field, int(at), int(count));
}
#ifdef INTEGER_DOT
#define native_dot4(a, b, sum) (sum + dotPacked4x8EXT(int(a), int(b)))
#endif
#ifdef DOT2
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912],
                  id = 6916) float mixed_dot2(f16vec2 a, f16vec2 b, float sum);
#define native_dot2(a, b, sum) mixed_dot2(unpackFloat2x16(a), unpackFloat2x16(b), sum)
#endif

// Memory.
#define POINTER(qualifiers, Name, Element, alignment)                                         \
  layout(buffer_reference, std430, buffer_reference_align = alignment) qualifiers buffer Name { \
    Element at[];                                                                             \
  };
#define READER(name, qualifiers, Name, Stored, Element, alignment) \
  POINTER(qualifiers, Name, Stored, alignment)                     \
  Element name(Address address, uint index) { return Element(Name(address).at[index]); }
#define WRITER(name, qualifiers, Name, Stored, Element, alignment) \
  POINTER(qualifiers, Name, Stored, alignment)                     \
  void name(Address address, uint index, Element value) { Name(address).at[index] = Stored(value); }
READER(load_short, restrict readonly, ConstShorts, uint16_t, uint, 2)
READER(load_word, restrict readonly, ConstWords, uint, uint, 4)
READER(load_words2, restrict readonly, ConstWords2, uvec2, uvec2, 8)
READER(load_words4, restrict readonly, ConstWords4, uvec4, uvec4, 16)
READER(load_float, restrict readonly, ConstFloats, float, float, 4)
READER(load_floats4, restrict readonly, ConstFloats4, vec4, vec4, 16)
READER(read_float, , ChangingFloats, float, float, 4)
READER(read_floats4, , ChangingFloats4, vec4, vec4, 16)
WRITER(store_short, , Shorts, uint16_t, uint, 2)
WRITER(store_word, , Words, uint, uint, 4)
WRITER(store_words2, , Words2, uvec2, uvec2, 8)
WRITER(store_words4, , Words4, uvec4, uvec4, 16)
WRITER(store_float, , Floats, float, float, 4)
WRITER(store_floats4, , Floats4, vec4, vec4, 16)

// Between threads.
#define swap_word subgroupShuffleXor
#define swap_float subgroupShuffleXor
#define subgroup_sum subgroupAdd
#define subgroup_fmax subgroupMax
#define subgroup_umax subgroupMax
#define subgroup_any subgroupAny
#define group_sync barrier
#define group_sync_with_memory() { groupMemoryBarrier(); barrier(); }
void subgroup_sync() {
  subgroupMemoryBarrierShared();
  subgroupBarrier();
}

// Between workgroups.
#define GROUPS_MEET
READER(read_published, coherent, Published, vec4, vec4, 16)
WRITER(publish, coherent, Publishing, vec4, vec4, 16)
#define memory_sync memoryBarrierBuffer
#define count_up(address, index) atomicAdd(Words(address).at[index], 1)

#ifdef MATRICES
#include "matrices.glsl"
#endif
