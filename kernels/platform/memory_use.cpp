#include "kernels/platform/memory_use.h"

#include <fstream>
#include <string>

namespace gannet {

size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

void reset_peak_resident_bytes() { std::ofstream("/proc/self/clear_refs") << "5"; }  // See proc(5).

}  // namespace gannet
