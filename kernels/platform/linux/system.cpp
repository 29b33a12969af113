#include "kernels/platform/system.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "kernels/platform/linux/cgroup.h"
#include "kernels/platform/linux/topology.h"
#include "kernels/platform/processor.h"

namespace gannet {
namespace {

Processors own_processors() {
  cpu_set_t mask;
  const bool is_known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  Processors allowed;
  for (int i = 0; i < CPU_SETSIZE; ++i) {
    if (is_known ? CPU_ISSET(i, &mask) : i < int(std::thread::hardware_concurrency()))
      allowed.insert(i);
  }
  return allowed;
}

}  // namespace

#ifdef __x86_64__
bool ask_for_amx() {
  constexpr int request_permission = 0x1023, tile_data = 18;  // See the kernel's x86/xstate.rst.
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#endif

#ifdef __aarch64__
bool has_dotprod() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool has_i8mm() {
  constexpr unsigned i8mm_bit = 1 << 13;  // glibc 2.28 has no name for it.
  return has_dotprod() && (getauxval(AT_HWCAP2) & i8mm_bit) != 0;
}
#endif

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unnamed processor";
}

ProcessorCounts count_processors() {
  const Processors allowed = own_processors();
  const auto count = int(allowed.size());
  return {std::min(count, cgroup_processors("/").value_or(count)),
          count_performance_cores("/", allowed)};
}

void keep_thread_on_a_node(int thread, int threads) {
  const Processors allowed = own_processors();
  const std::vector<Processors> nodes = processors_by_node("/", allowed);
  if (nodes.size() < 2) return;
  size_t place = thread * allowed.size() / threads, node = 0;
  while (node + 1 < nodes.size() && place >= nodes[node].size()) place -= nodes[node++].size();
  cpu_set_t near{};
  for (const int processor : nodes[node]) CPU_SET(processor, &near);
  sched_setaffinity(0, sizeof near, &near);
}

size_t usable_memory_bytes() {
  struct sysinfo system {};
  sysinfo(&system);
  const size_t all = physical_memory_bytes() + system.totalswap * system.mem_unit;
  return std::min(all, cgroup_memory_bytes("/").value_or(all));
}

size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

void reset_peak_resident_bytes() { std::ofstream("/proc/self/clear_refs") << "5"; }  // See proc(5).

void prefer_huge_pages(std::byte* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

// The answer goes through a pipe, since a parent that ignores SIGCHLD never hears an exit status.
bool ask_apart(const std::function<bool()>& question) {
  int ends[2] = {};
  if (pipe(ends) != 0) return question();
  const pid_t child = fork();
  if (child == 0) [&]() noexcept { _exit(int(question() && write(ends[1], "y", 1) != 1)); }();
  close(ends[1]);
  char yes = 0;
  const bool answer = child < 0 ? question() : TEMP_FAILURE_RETRY(read(ends[0], &yes, 1)) == 1;
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return answer;
}

}  // namespace gannet
