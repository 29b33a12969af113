// What every shader starts with. Memory is reached by address, so there are no descriptors and no
// limit on a binding's size. Workgroups are one-dimensional and made of full subgroups.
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
#if defined(COOPMAT) || defined(DOT2)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#ifdef COOPMAT
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#ifdef DOT2
#extension GL_EXT_spirv_intrinsics : require
#endif

#define Address uint64_t
#include "arguments.inc"

// The default only has to keep the compiler's trial array sizes above zero.
#define CONSTANT(id, name) layout(constant_id = id) const uint name = 32;
#include "constants.inc"

layout(local_size_x_id = 0) in;

#define THREAD gl_LocalInvocationID.x
#define LANE (THREAD % SUBGROUP)
#define SUBGROUP_INDEX (THREAD / SUBGROUP)
#define SUBGROUPS (THREADS / SUBGROUP)
#define DIVIDE_UP(value, divisor) (((value) + (divisor) - 1) / (divisor))
#define UNROLL [[unroll]]

#define POINTER(Name, Element, alignment) \
  layout(buffer_reference, std430, buffer_reference_align = alignment) buffer Name { Element at[]; }
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Halves { float16_t at[]; };
POINTER(Floats, float, 4);
POINTER(Floats4, vec4, 16);
POINTER(Words, uint, 4);
POINTER(Words2, uvec2, 8);
POINTER(Words4, uvec4, 16);

// Loads of what the kernel does not write, which a driver may cache and reorder freely.
#define LOADER(name, Name, Element, alignment)                                          \
  layout(buffer_reference, std430, buffer_reference_align = alignment) restrict readonly \
      buffer Name { Element at[]; };                                                    \
  Element name(Address address, uint index) { return Name(address).at[index]; }
LOADER(load_float, ConstFloats, float, 4)
LOADER(load_floats4, ConstFloats4, vec4, 16)
LOADER(load_word, ConstWords, uint, 4)
LOADER(load_words2, ConstWords2, uvec2, 8)
LOADER(load_words4, ConstWords4, uvec4, 16)

// The address of a view's row.
Address row_at(Address view, uint row, uint stride) { return view + Address(row) * (stride * 4); }

// For kernels/gpu/decode.inc.
#define uint2 uvec2
#define uint4 uvec4
#define STRUCT(name) struct name
#define to_float(value) float(value)
#define as_float(word) uintBitsToFloat(word)
float low_half(uint word) { return unpackHalf2x16(word).x; }
float high_half(uint word) { return unpackHalf2x16(word).y; }
int signed_byte(uint word, uint index) { return bitfieldExtract(int(word), int(index * 8), 8); }
#include "kernels/gpu/decode.inc"

float sigmoid(float x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }
float silu(float x) { return x * sigmoid(x); }

// In the order of gannet::Activation.
float activate(float x) { return ACTIVATION == 0 ? x : ACTIVATION == 1 ? silu(x) : sigmoid(x); }

// Over aligned runs of `lanes` lanes, a power of two.
float team_sum(float value, uint lanes) {
  UNROLL for (uint bit = 1; bit < lanes; bit *= 2) value += subgroupShuffleXor(value, bit);
  return value;
}

// Orders a subgroup's own use of shared memory.
void subgroup_sync() {
  subgroupMemoryBarrierShared();
  subgroupBarrier();
}
