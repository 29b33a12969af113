#include "kernels/cpu/isa.h"

#include "kernels/base/error.h"
#include "kernels/platform/processor.h"

namespace gannet::cpu {

// clang-format off
namespace portable { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx_vnni { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avx512_vnni { extern const Kernels kernels; }
namespace amx { extern const Kernels kernels; }
namespace plain_matrices { extern const Kernels kernels; }
namespace neon { extern const Kernels kernels; }
namespace dotprod { extern const Kernels kernels; }
namespace i8mm { extern const Kernels kernels; }
// clang-format on

std::span<const Isa> all_isas() {
  static const Isa isas[] = {
#if defined(__x86_64__)
    {"amx", has_amx(), amx::kernels},
    {"avx512-vnni", has_avx512_vnni(), avx512_vnni::kernels},
    {"avx-vnni", has_avx_vnni(), avx_vnni::kernels},
    {"avx512", has_avx512(), avx512::kernels},
    {"avx2", has_avx2(), avx2::kernels},
#elif defined(__aarch64__)
    {"i8mm", has_i8mm(), i8mm::kernels},
    {"dotprod", has_dotprod(), dotprod::kernels},
    {"neon", true, neon::kernels},
#endif
    {"portable", true, portable::kernels},
#ifdef GANNET_PLAIN_MATRICES
    {"plain-matrices", true, plain_matrices::kernels},
#endif
  };
  return isas;
}

const Isa& choose_isa(std::string_view name) {
  std::string usable;
  for (const Isa& isa : all_isas()) {
    if (!isa.usable) continue;
    if (name.empty() || isa.name == name) return isa;
    usable += fmt::format("{}{}", usable.empty() ? "" : ", ", isa.name);
  }
  fail("this processor has no instruction set {} (it has: {})", name, usable);
}

}  // namespace gannet::cpu
