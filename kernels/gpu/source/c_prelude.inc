// The part of the kernels' dialect that OpenCL C shares with SYCL's and CUDA's C++. The host
// defines the launch's constants.

// Declarations. A function reaches its kernel's arguments and memory through `me`.
#define STRUCT(name) typedef struct name name; struct name
#define ARGUMENTS(name, addresses) STRUCT(name)
#define USE_ARGUMENTS(Type)                \
  typedef Type Arguments;                  \
  typedef struct {                         \
    const __private Arguments* arguments;  \
    __local struct Shared* shared_memory;  \
    __private struct Own* own_memory;      \
    __private struct Part* part_memory;    \
  } Thread
#define SHARED struct Shared
#define OWN struct Own
#define PART struct Part
#define NAMED(name)
#define args (*me.arguments)
#define group (*me.shared_memory)
#define own (*me.own_memory)
#define part (*me.part_memory)
#define ROLLED _Pragma("unroll 1")
#define PRECISE

typedef __global char* Address;
#define to_size (size_t)
#define to_int (int)
#define to_uint (uint)
#define to_float (float)
#define SHARED_FLOAT(vectors, index) ((__local float*)(vectors))[index]

// Memory.
#define ELEMENT_AT(Type, address, index) ((__global Type*)(address))[index]
#define load_short(address, index) ((uint)ELEMENT_AT(ushort, address, index))
#define load_word(address, index) ELEMENT_AT(uint, address, index)
#define load_words2(address, index) ELEMENT_AT(uint2, address, index)
#define load_words4(address, index) ELEMENT_AT(uint4, address, index)
#define load_float(address, index) ELEMENT_AT(float, address, index)
#define load_floats4(address, index) ELEMENT_AT(float4, address, index)
#define read_float load_float
#define read_floats4 load_floats4
#ifndef GROUPS_MEET
#define read_published load_floats4
#endif
#define store_short(address, index, value) (ELEMENT_AT(ushort, address, index) = (ushort)(value))
#define store_word(address, index, value) (ELEMENT_AT(uint, address, index) = (value))
#define store_words2(address, index, value) (ELEMENT_AT(uint2, address, index) = (value))
#define store_words4(address, index, value) (ELEMENT_AT(uint4, address, index) = (value))
#define store_float(address, index, value) (ELEMENT_AT(float, address, index) = (value))
#define store_floats4(address, index, value) (ELEMENT_AT(float4, address, index) = (value))
#define publish store_floats4

// Between threads.
#define swap_float(value, bit) as_float(swap_word(as_uint(value), bit))
#define OVER_SUBGROUP(name, Type, swap, join)                \
  Type name(Type value) {                                    \
    UNROLL for (uint bit = 1u; bit < SUBGROUP; bit *= 2u) {  \
      Type other = swap(value, bit);                         \
      value = join;                                          \
    }                                                        \
    return value;                                            \
  }
OVER_SUBGROUP(subgroup_sum, float, swap_float, value + other)
OVER_SUBGROUP(subgroup_fmax, float, swap_float, fmax(value, other))
OVER_SUBGROUP(subgroup_umax, uint, swap_word, max(value, other))
