#include "kernels/platform/system.h"

#include <sys/resource.h>
#include <sys/sysctl.h>

#include <array>

#include "kernels/platform/processor.h"

namespace gannet {
namespace {

// Zeros if the system does not know the name.
template <typename T>
T setting(const char* name) {
  T value{};
  size_t size = sizeof value;
  sysctlbyname(name, &value, &size, nullptr, 0);
  return value;
}

}  // namespace

#ifdef __aarch64__
bool has_dotprod() { return setting<int>("hw.optional.arm.FEAT_DotProd") != 0; }
bool has_i8mm() { return has_dotprod() && setting<int>("hw.optional.arm.FEAT_I8MM") != 0; }
#endif

std::string processor_name() {
  return setting<std::array<char, 256>>("machdep.cpu.brand_string").data();
}

ProcessorCounts count_processors() {
  return {setting<int>("hw.logicalcpu"), setting<int>("hw.perflevel0.physicalcpu")};
}

void keep_thread_on_a_node(int /*thread*/, int /*threads*/) {}

#ifdef __x86_64__
bool ask_for_amx() { return false; }
#endif

size_t usable_memory_bytes() { return physical_memory_bytes(); }  // Swap grows as it is needed.

size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

void reset_peak_resident_bytes() {}

void prefer_huge_pages(std::byte* /*start*/, size_t /*bytes*/) {}

// A forked process may not use the system's frameworks.
bool ask_apart(const std::function<bool()>& question) { return question(); }

}  // namespace gannet
