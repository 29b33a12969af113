#include "kernels/opencl/api.h"

#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet::opencl {
namespace {

void* open_loader() try { return open_library(Library::OpenCl); } catch (const Error& reason) {
  fail("the loader is not installed ({})", reason.what());
}

}  // namespace

const Api& cl() {
  static const Api api = [] {
    void* loader = open_loader();
    const auto find = [&](const char* name) {
      void* function = find_symbol(loader, name);
      if (function == nullptr) fail("the loader is older than OpenCL 1.2: it lacks {}", name);
      return function;
    };
#define GANNET_FIND(name) reinterpret_cast<decltype(&cl##name)>(find("cl" #name)),
    return Api{GANNET_OPENCL_FUNCTIONS(GANNET_FIND)};
#undef GANNET_FIND
  }();
  return api;
}

void check(cl_int status, std::string_view action) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      fail("OpenCL could not {}: the GPU has too little memory", action);
    case CL_OUT_OF_HOST_MEMORY:
      fail("OpenCL could not {}: the host has too little memory", action);
    case CL_OUT_OF_RESOURCES:
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      throw DeviceLost(fmt::format(
          "OpenCL could not {}: the GPU ran out of resources, or was lost to a fault", action));
    default:
      fail("OpenCL could not {}: error {}", action, status);
  }
}

void wait_for(const Owned<cl_event>& event) {
  cl_event handle = event.get();
  if (handle != nullptr) check(cl().WaitForEvents(1, &handle), "finish its work");
}

}  // namespace gannet::opencl
