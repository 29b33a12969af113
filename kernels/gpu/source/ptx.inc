// The dialect's f16, integer dot and subgroups as inline PTX, for CUDA and for NVIDIA's OpenCL,
// which has the extensions for none of them.

float2 unpack_halves(uint word) {
  float low, high;
  __asm__("{ .reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
          : "=f"(low), "=f"(high) : "r"(word));
  return make_float2(low, high);
}

uint pack_halves(float2 pair) {
  uint word;
  __asm__("{ .reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
          : "=r"(word) : "f"(pair.x), "f"(pair.y));
  return word;
}

// Each of the low four nibbles of `places` picks one of the eight bytes.
#define PICKS_BYTES
uint pick_bytes(uint first_four, uint last_four, uint places) {
  __asm__("prmt.b32 %0, %1, %2, %0;" : "+r"(places) : "r"(first_four), "r"(last_four));
  return places;
}

#ifdef INTEGER_DOT
int native_dot4(uint a, uint b, int sum) {
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
#endif

uint swap_word(uint value, uint bit) {
  __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(bit));
  return value;
}

void subgroup_sync(void) { __asm__ volatile("bar.warp.sync -1;" : : : "memory"); }
