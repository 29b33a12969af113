// What Linux and macOS do alike.
#include "kernels/platform/system.h"

#include <dlfcn.h>
#include <glob.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "kernels/base/error.h"
#include "kernels/platform/environment.h"

namespace gannet {

std::string system_name() {
  utsname names{};
  uname(&names);
  const std::string_view release = names.release;  // Its builder may have added any name to it.
  return fmt::format("{} {} on {}", names.sysname,
                     release.substr(0, release.find_first_not_of("0123456789.")), names.machine);
}

size_t physical_memory_bytes() { return size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [bytes](std::byte* all) { munmap(all, bytes); }};
}

void* open_library(Library kind, const std::string& module_name) {
#ifdef __APPLE__
  constexpr const char* opencl = "/System/Library/Frameworks/OpenCL.framework/OpenCL";
#else
  constexpr const char* opencl = "libOpenCL.so.1";
#endif
  const std::map<Library, std::string> names = {
      {Library::OpenCl, opencl},
      {Library::CudaDriver, "libcuda.so.1"},
      {Library::CudaCompiler, "libnvrtc.so.13"},
      {Library::Module, "libgannet-" + module_name + ".so"}};
  void* library = dlopen(names.at(kind).c_str(), RTLD_NOW);
  if (library == nullptr) throw Error(dlerror());
  return library;
}

void* find_symbol(void* library, const std::string& name) { return dlsym(library, name.c_str()); }

void wait_for_socket(intptr_t socket, bool to_write, int patience_ms) {
  pollfd wanted{int(socket), short(to_write ? POLLOUT : POLLIN)};
  poll(&wanted, 1, patience_ms);
}

bool may_reuse_addresses() { return true; }

std::string home_folder() { return environment_variable("HOME"); }

// Each family of systems has a place of its own.
std::optional<std::string> certificate_file() {
  std::error_code absent;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::filesystem::exists(path, absent)) return path;
  }
  return std::nullopt;
}

std::vector<std::string> expand_pattern(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_r(&time, &parts);
  return parts;
}

}  // namespace gannet
