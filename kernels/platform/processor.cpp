#include "kernels/platform/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>

#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet {

#if defined(__x86_64__)
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

bool has_avx512() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

bool has_amx() {
  constexpr unsigned bf16_and_tiles = 1 << 22 | 1 << 24, saved_tiles = 3 << 17;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!has_avx512_vnni() || __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0 ||
      (edx & bf16_and_tiles) != bf16_and_tiles) {
    return false;
  }
  asm("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));  // What the system saves of a thread.
  return (eax & saved_tiles) == saved_tiles && ask_for_amx();
}
#endif

int choose_threads(int requested) {
  constexpr int most_threads = 1024;
  if (requested < 0 || requested > most_threads) {
    fail("cannot run {} threads (the most is {})", requested, most_threads);
  }
  if (requested > 0) return requested;
  // A few threads gain from a core's second processor, where many would only wait for memory.
  constexpr int few = 4;
  const auto [allowed, performance_cores] = count_processors();
  return std::max(std::min(allowed, std::max(performance_cores, few)), 1);
}

}  // namespace gannet
