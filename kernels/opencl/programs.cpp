#include "kernels/opencl/programs.h"

#include "kernels/base/error.h"
#include "kernels/gpu/disk_cache.h"
#include "kernels/gpu/program_text.h"

namespace gannet::opencl {
namespace {

cl_int build_for(const Adapter& adapter, cl_program program) {
  return cl().BuildProgram(program, 1, &adapter.handle, adapter.build_options.c_str(), nullptr,
                           nullptr);
}

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  const auto sizes = query<size_t>(cl().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  std::string binary(sizes.empty() ? 0 : sizes[0], 0);
  char* to = binary.data();
  const cl_int status = cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof to, &to, nullptr);
  return status == CL_SUCCESS ? binary : "";
}

}  // namespace

void BoundKernel::enqueue(cl_command_queue queue, cl_event* done) const {
  check(cl().EnqueueNDRangeKernel(queue, kernel.get(), threads.size(), nullptr, threads.data(),
                                  group.data(), 0, nullptr, done),
        "run a kernel");
}

void Programs::prepare(std::span<const gpu::Launch> launches) {
  // Oclgrind's compiler crashes if two threads use it, though OpenCL allows that.
  const bool one_at_a_time = context_.adapter().report.name.starts_with("Oclgrind");
  gpu::build_missing(
      programs_, launches, [&](const gpu::Launch& launch) { return build(launch); },
      one_at_a_time ? 1 : int(std::thread::hardware_concurrency()));
}

Owned<cl_program> Programs::build(const gpu::Launch& launch) const {
  const Adapter& adapter = context_.adapter();
  const std::string text =
      gpu::program_text(launch, adapter.hardware.subgroup, adapter.macros, "prelude.cl");
  const std::string key = fmt::format("OpenCL {} {} {}\n{}", adapter.report.name,
                                      adapter.report.driver, adapter.build_options, text);
  if (Owned<cl_program> cached = load(gpu::read_cached(key))) return cached;

  const std::string action = "build the kernel " + launch.kernel.name;
  const char* start = text.c_str();
  Owned<cl_program> program =
      make(action, cl().CreateProgramWithSource, context_.handle(), 1, &start, nullptr);
  const cl_int status = build_for(adapter, program.get());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const auto log =
        query<char>(cl().GetProgramBuildInfo, program.get(), adapter.handle, CL_PROGRAM_BUILD_LOG);
    fail("OpenCL could not {}. Its compiler says:\n{}", action, log.empty() ? "" : log.data());
  }
  check(status, action);
  gpu::write_cached(key, binary_of(program.get()));
  return program;
}

Owned<cl_program> Programs::load(const std::string& binary) const {
  if (binary.empty()) return nullptr;
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  Owned<cl_program> program(cl().CreateProgramWithBinary(
      context_.handle(), 1, &context_.adapter().handle, &size, &bytes, nullptr, nullptr));
  if (program && build_for(context_.adapter(), program.get()) != CL_SUCCESS) program.reset();
  return program;
}

// The parameters are as ENTRY in c_prelude.inc has them.
BoundKernel Programs::bind(const gpu::Launch& launch) const {
  const std::string action = "set up the kernel " + launch.kernel.name;
  const auto threads = size_t(launch.kernel.constants.at(gpu::THREADS));
  BoundKernel bound{make(action, cl().CreateKernel, programs_.at(launch.kernel).get(), "entry"),
                    {threads * launch.grid[0], size_t(launch.grid[1]), size_t(launch.grid[2])},
                    {threads, 1, 1}};
  auto words = launch.arguments.words;
  for (int i = 0; i < launch.arguments.address_count; ++i) {
    cl_mem buffer = context_.buffer_at(words[i]);
    check(cl().SetKernelArg(bound.kernel.get(), 1 + i, sizeof(cl_mem), &buffer), action);
    words[i] %= gpu::Address(1) << Context::offset_bits;
  }
  check(cl().SetKernelArg(bound.kernel.get(), 0, sizeof words, words.data()), action);
  return bound;
}

}  // namespace gannet::opencl
