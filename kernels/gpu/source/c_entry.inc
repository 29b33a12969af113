// How a kernel starts in OpenCL and SYCL. The host defines ADDRESSES and EACH_ADDRESS.

// The kernel's parameters are the arguments as the host lays them out, where each address is only
// an offset, and then the buffer of each address.
#define WITH_NOTHING
#define WITH_EARLY_START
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
