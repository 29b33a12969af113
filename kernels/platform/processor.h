// Which instructions the processor has, and how many threads to give it.
#pragma once

namespace gannet {

#if defined(__x86_64__)
bool has_avx2();  // With FMA.
bool has_avx_vnni();
bool has_avx512();  // With BW, DQ and VL.
bool has_avx512_vnni();
bool has_amx();      // With bf16 and all the above, and the system's leave to use it.
bool ask_for_amx();  // Each system's folder defines this one.
#elif defined(__aarch64__)
// Only the operating system can tell, so each one's folder defines these.
bool has_dotprod();
bool has_i8mm();
#endif

int choose_threads(int requested);  // That many, or for 0 as many as are worth having.

}  // namespace gannet
