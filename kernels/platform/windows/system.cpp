#include "kernels/platform/system.h"

#include <bit>
#include <filesystem>
#include <map>

#include "kernels/base/error.h"
#include "kernels/platform/environment.h"
#include "kernels/platform/processor.h"
#include "kernels/platform/windows/api.h"
// They need what the header above declares.
#include <psapi.h>
#include <winsock2.h>

namespace gannet {
namespace {

namespace fs = std::filesystem;

std::string registry_text(const char* key, const char* name) {
  char text[256] = "";
  DWORD size = sizeof text;
  RegGetValueA(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_SZ, nullptr, text, &size);
  const std::string padded = text;
  return padded.substr(0, padded.find_last_not_of(' ') + 1);
}

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return status;
}

// Each core has an efficiency class, and the highest is the fastest.
int count_performance_cores(DWORD_PTR mask) {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &bytes);
  std::vector<BYTE> records(bytes);
  if (GetLogicalProcessorInformationEx(RelationProcessorCore,
                                       reinterpret_cast<Record*>(records.data()), &bytes) == 0) {
    return 0;
  }
  std::map<int, int> cores_by_class;
  for (size_t at = 0; at < bytes;) {
    const auto* core = reinterpret_cast<const Record*>(&records[at]);
    const BYTE efficiency_class =
        records[at + offsetof(Record, Processor) + 1];  // MinGW has no name for it.
    if ((core->Processor.GroupMask[0].Mask & mask) != 0) ++cores_by_class[efficiency_class];
    at += core->Size;
  }
  return cores_by_class.empty() ? 0 : cores_by_class.rbegin()->second;
}

// The system matches one name at a time. Hidden names need a dot in the pattern, as in a shell.
void add_matches(const fs::path& folder, const fs::path& part, std::vector<fs::path>& paths) {
  if (part.native().find_first_of(L"*?") == std::wstring::npos)
    return paths.push_back(folder / part);
  WIN32_FIND_DATAW found;
  HANDLE search = FindFirstFileW((folder / part).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return;
  do {
    if (found.cFileName[0] != L'.' || part.native()[0] == L'.') {
      paths.push_back(folder / found.cFileName);
    }
  } while (FindNextFileW(search, &found) != 0);
  FindClose(search);
}

}  // namespace

#ifdef __aarch64__
// These are PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE and PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE.
bool has_dotprod() { return IsProcessorFeaturePresent(43) != 0; }
bool has_i8mm() { return has_dotprod() && IsProcessorFeaturePresent(66) != 0; }
#endif

std::string system_name() {
  return fmt::format(
      "Windows build {} on {}",
      registry_text(R"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)", "CurrentBuildNumber"),
      environment_variable("PROCESSOR_ARCHITECTURE"));
}

std::string processor_name() {
  return registry_text(R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", "ProcessorNameString");
}

// There is no mask for a process that spans several groups of processors.
ProcessorCounts count_processors() {
  DWORD_PTR mask = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &mask, &all);
  return {mask != 0 ? std::popcount(mask) : int(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)),
          count_performance_cores(mask != 0 ? mask : ~DWORD_PTR{0})};
}

void keep_thread_on_a_node(int /*thread*/, int /*threads*/) {}

#ifdef __x86_64__
bool ask_for_amx() { return true; }  // Windows needs no asking.
#endif

size_t physical_memory_bytes() { return memory_status().ullTotalPhys; }
size_t usable_memory_bytes() { return memory_status().ullTotalPageFile; }

size_t peak_resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

void reset_peak_resident_bytes() {}

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [](std::byte* all) { VirtualFree(all, 0, MEM_RELEASE); }};
}

// They need a privilege that users do not have.
void prefer_huge_pages(std::byte* /*start*/, size_t /*bytes*/) {}

// From beside the program or from the system's folder, and never from the working one.
void* open_library(Library kind, const std::string& module_name) {
  const std::map<Library, std::string> names = {
      {Library::OpenCl, "OpenCL.dll"},
      {Library::CudaDriver, "nvcuda.dll"},
      {Library::CudaCompiler, "nvrtc64_130_0.dll"},
      {Library::Module, "libgannet-" + module_name + ".dll"}};
  const std::string& name = names.at(kind);
  HMODULE library = LoadLibraryExA(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library == nullptr) fail("{}: {}", name, windows::last_error());
  return library;
}

void* find_symbol(void* library, const std::string& name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name.c_str()));
}

bool ask_apart(const std::function<bool()>& question) { return question(); }

void wait_for_socket(intptr_t socket, bool to_write, int patience_ms) {
  WSAPOLLFD wanted{SOCKET(socket), short(to_write ? POLLWRNORM : POLLRDNORM)};
  WSAPoll(&wanted, 1, patience_ms);
}

bool may_reuse_addresses() { return false; }

std::string home_folder() { return environment_variable("USERPROFILE"); }

std::optional<std::string> certificate_file() { return std::nullopt; }

std::vector<std::string> expand_pattern(const std::string& pattern) {
  const fs::path whole(pattern);
  std::vector<fs::path> paths{whole.root_path()};
  for (const fs::path& part : whole.relative_path()) {
    std::vector<fs::path> longer;
    for (const fs::path& folder : paths) add_matches(folder, part, longer);
    paths = std::move(longer);
  }
  std::vector<std::string> matches;
  std::error_code absent;
  for (const fs::path& path : paths) {
    if (fs::exists(path, absent)) matches.push_back(path.generic_string());
  }
  return matches;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_s(&parts, &time);
  return parts;
}

}  // namespace gannet
