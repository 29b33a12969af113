#include "kernels/cuda/compiler.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "kernels/base/error.h"
#include "kernels/gpu/disk_cache.h"
#include "kernels/gpu/program_text.h"
#include "kernels/platform/system.h"

namespace gannet::cuda {
namespace {

using Program = struct OpaqueProgram*;

void* open_compiler() try {
  return open_library(Library::CudaCompiler);
} catch (const Error& reason) {
  fail("this gannet has no CUDA compiler ({})", reason.what());
}

// Calls the library's function of that name, whose parameters are of just these types.
template <typename... Parameters>
int nvrtc(const std::string& name, Parameters... arguments) {
  static void* const library = open_compiler();
  void* function = find_symbol(library, "nvrtc" + name);
  if (function == nullptr) fail("the CUDA compiler lacks nvrtc{}", name);
  return reinterpret_cast<int (*)(Parameters...)>(function)(arguments...);
}

// `kind` is "CUBIN", "PTX" or "ProgramLog".
std::string output_of(Program program, const std::string& kind) {
  size_t bytes = 0;
  nvrtc("Get" + kind + "Size", program, &bytes);
  std::string output(bytes, 0);
  nvrtc("Get" + kind, program, output.data());
  return output;
}

// The blanks are for the launches' sizes of shared memory, their parameters and their calls.
constexpr std::string_view entry_text = R"(
constexpr unsigned shared_sizes[] = {{{}}};
constexpr unsigned greatest_size() {{
  unsigned greatest = 0;
  for (unsigned size : shared_sizes) greatest = size > greatest ? size : greatest;
  return greatest;
}}
extern "C" {{ __device__ char shared_bytes[greatest_size() + 1]; }}
extern "C" __global__ CLUSTER_ATTRIBUTE __launch_bounds__(THREADS, GROUPS_A_CORE) void entry({}) {{
{}}}
)";

std::string joined_text(std::span<const gpu::Launch> launches, const Target& target) {
  std::vector<std::string> macros, parameters, sizes;
  if (target.has_dependent_launch) macros.emplace_back("USE_DEPENDENT_LAUNCH");
  std::string text = "extern __shared__ __align__(1024) char all_shared_memory[];\n", calls;
  for (size_t i = 0; i < launches.size(); ++i) {
    text += fmt::format("namespace launch_{} {{\n{}}}\n", i,
                        gpu::program_text(launches[i], 32, macros, "cuda_prelude.inc"));
    parameters.push_back(fmt::format("const __grid_constant__ launch_{0}::Arguments given_{0}", i));
    sizes.push_back(fmt::format("launch_{}::shared_bytes", i));
    if (i + 1 < launches.size()) {
      calls += fmt::format("if (blockIdx.y < {}) ",
                           launches[i + 1].kernel.constants.at(gpu::FIRST_GROUP));
    }
    calls += fmt::format("return launch_{0}::enter(given_{0});\n", i);
  }
  return text + fmt::format(entry_text, fmt::join(sizes, ", "), fmt::join(parameters, ", "), calls);
}

// Only code that is built for Hopper and no later GPU may use warpgroups.
std::string architecture_option(const Target& target) {
  if (!target.is_the_gpus_own) return fmt::format("-arch=compute_{}", target.capability);
  return fmt::format("-arch=sm_{}{}", target.capability, target.capability == 90 ? "a" : "");
}

}  // namespace

int compiler_version() {
  int major = 0, minor = 0;
  nvrtc("Version", &major, &minor);
  return 1000 * major + 10 * minor;
}

int nearest_known_capability(int capability) {
  int count = 0, nearest = 0;
  nvrtc("GetNumSupportedArchs", &count);
  std::vector<int> known(count);
  nvrtc("GetSupportedArchs", known.data());
  for (const int each : known) nearest = std::max(nearest, each <= capability ? each : 0);
  return nearest;
}

std::string compile(std::span<const gpu::Launch> launches, const Target& target) {
  const std::string text = joined_text(launches, target);
  const std::string architecture = architecture_option(target);
  const std::array options = {architecture.c_str(), "-std=c++20", "-default-device", "-ftz=true",
                              "-prec-div=false",    "-w",         "--no-cache"};
  const std::string key =
      fmt::format("CUDA {} {}\n{}", compiler_version(), fmt::join(options, " "), text);
  if (std::string cached = gpu::read_cached(key); !cached.empty()) return cached;

  const auto destroy = [](Program* program) { nvrtc("DestroyProgram", program); };
  const char* const* no_headers = nullptr;
  Program program = nullptr;
  nvrtc("CreateProgram", &program, text.c_str(), "kernel", 0, no_headers, no_headers);
  const std::unique_ptr<Program, decltype(destroy)> owner(&program);
  if (nvrtc("CompileProgram", program, int(options.size()), options.data()) != 0) {
    fail("CUDA could not build the kernel {}. Its compiler says:\n{}", launches[0].kernel.name,
         output_of(program, "ProgramLog").c_str());
  }
  std::string built = output_of(program, target.is_the_gpus_own ? "CUBIN" : "PTX");
  gpu::write_cached(key, built);
  return built;
}

}  // namespace gannet::cuda
