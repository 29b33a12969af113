// The dialect's f16, integer dot and subgroups from OpenCL's extensions, or else from its core.

#ifdef USE_F16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
float2 unpack_halves(uint word) { return convert_float2(as_half2(word)); }
uint pack_halves(float2 pair) { return as_uint(convert_half2(pair)); }
#else
typedef union {
  uint word;
  ushort halves[2];
} HalfPair;

float2 unpack_halves(uint word) {
  HalfPair bits = {word};
  return vload_half2(0, (const __private half*)bits.halves);
}

uint pack_halves(float2 pair) {
  HalfPair bits;
  vstore_half2_rte(pair, 0, (__private half*)bits.halves);
  return bits.word;
}

// Each such conversion goes by way of memory, so the inner loops take eight values at a time.
#define UNPACKS_EIGHT
float8 unpack_eight_halves(uint4 words) {
  union { uint4 words; ushort halves[8]; } bits = {words};
  return vload_half8(0, (const __private half*)bits.halves);
}
#endif

#ifdef INTEGER_DOT
#define native_dot4(a, b, sum) (sum + dot_4x8packed_ss_int(a, b))
#endif

#if defined(USE_INTEL_SHUFFLE)
#define swap_word intel_sub_group_shuffle_xor
#define subgroup_sync() sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#elif defined(USE_KHR_SHUFFLE)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define swap_word sub_group_shuffle_xor
#define subgroup_sync() sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#else
#define NO_SUBGROUPS  // SUBGROUP is 1, so no thread has another to swap with.
#define swap_word(value, bit) (value)
#define subgroup_sync()
#endif

#if defined(USE_INTEL_SIZE)
#define SUBGROUP_ATTRIBUTE __attribute__((intel_reqd_sub_group_size(SUBGROUP)))
#elif defined(USE_QUALCOMM_SIZE)
#pragma OPENCL EXTENSION cl_qcom_reqd_sub_group_size : enable
#define SUBGROUP_ATTRIBUTE __attribute__((qcom_reqd_sub_group_size("half")))
#else
#define SUBGROUP_ATTRIBUTE
#endif
