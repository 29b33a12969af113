// The part of the kernels' dialect that OpenCL C and SYCL's C++ share. The host defines the
// launch's constants, and ADDRESSES and EACH_ADDRESS for its arguments.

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
#define read_published load_floats4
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

// The kernel's parameters are the arguments as the host lays them out, where each address is only
// an offset, and then the buffer of each address.
#define WITH_NOTHING
#define WITH_SHARED LOCAL_VARIABLE struct Shared shared_memory; me.shared_memory = &shared_memory;
#define WITH_OWN struct Own own_memory; me.own_memory = &own_memory;
#define WITH_PART struct Part part_memory; me.part_memory = &part_memory;
#define BUFFER_PARAMETER(i) , Address buffer_##i
#define JOIN_ADDRESS(i) joined.raw.addresses[i] = buffer_##i + given.offsets[i];
#define SCALARS (32 - 2 * ADDRESSES)
#define ENTRY(memory)                                                                    \
  KERNEL void entry(PACKED packed EACH_ADDRESS(BUFFER_PARAMETER)) {                      \
    union { PACKED whole; ulong offsets[16]; uint words[32]; } given;                    \
    union {                                                                              \
      Arguments typed;                                                                   \
      struct { Address addresses[ADDRESSES]; uint words[SCALARS]; } raw;                 \
    } joined;                                                                            \
    given.whole = packed;                                                                \
    EACH_ADDRESS(JOIN_ADDRESS)                                                           \
    _Pragma("unroll") for (int i = 0; i < SCALARS; ++i) {                                \
      joined.raw.words[i] = given.words[2 * ADDRESSES + i];                              \
    }                                                                                    \
    Thread me = {&joined.typed, 0, 0, 0};                                                \
    memory                                                                               \
    run(me);                                                                             \
  }
