// The OpenCL API, from the ICD loader, which is opened at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gannet::opencl {

// clang-format off
#define GANNET_OPENCL_FUNCTIONS(each)                                                           \
  each(BuildProgram) each(CreateBuffer) each(CreateCommandQueue) each(CreateContext)            \
  each(CreateKernel) each(CreateProgramWithBinary) each(CreateProgramWithSource)                \
  each(EnqueueFillBuffer) each(EnqueueMapBuffer) each(EnqueueMarkerWithWaitList)                \
  each(EnqueueNDRangeKernel) each(EnqueueReadBuffer) each(EnqueueUnmapMemObject)                \
  each(EnqueueWriteBuffer) each(Finish) each(Flush) each(GetDeviceIDs) each(GetDeviceInfo)      \
  each(GetEventProfilingInfo) each(GetExtensionFunctionAddressForPlatform) each(GetPlatformIDs) \
  each(GetProgramBuildInfo) each(GetProgramInfo) each(ReleaseCommandQueue) each(ReleaseContext) \
  each(ReleaseEvent) each(ReleaseKernel) each(ReleaseMemObject) each(ReleaseProgram)            \
  each(SetKernelArg) each(WaitForEvents)
// clang-format on

struct Api {
#define GANNET_DECLARE(name) decltype(&cl##name) name;  // NOLINT(bugprone-macro-parentheses)
  GANNET_OPENCL_FUNCTIONS(GANNET_DECLARE)
#undef GANNET_DECLARE
};

const Api& cl();  // Throws if there is no loader.

// Throws unless `status` is a success. `action` completes "OpenCL could not ...".
void check(cl_int status, std::string_view action);

// An OpenCL object that is released with its owner.
struct Release {
  void operator()(cl_command_queue queue) const { cl().ReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { cl().ReleaseContext(context); }
  void operator()(cl_event event) const { cl().ReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { cl().ReleaseKernel(kernel); }
  void operator()(cl_mem memory) const { cl().ReleaseMemObject(memory); }
  void operator()(cl_program program) const { cl().ReleaseProgram(program); }
};
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls one of the functions that make an object, and whose last parameter takes the status.
template <typename Function, typename... Arguments>
auto make(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto made = function(arguments..., &status);
  check(status, action);
  return Owned<decltype(made)>(made);
}

// Calls one of the clGet...Info functions. Empty if the driver does not know the query.
template <typename T, typename Function, typename... Arguments>
std::vector<T> query(Function function, Arguments... arguments) {
  size_t bytes = 0;
  if (function(arguments..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  std::vector<T> values(bytes / sizeof(T));
  if (function(arguments..., values.size() * sizeof(T), values.data(), nullptr) != CL_SUCCESS) {
    return {};
  }
  return values;
}

void wait_for(const Owned<cl_event>& event);  // Returns at once if there is none.

}  // namespace gannet::opencl
