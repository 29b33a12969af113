#include "kernels/cuda/api.h"

#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet::cuda {
namespace {

void* open_driver() try { return open_library(Library::CudaDriver); } catch (const Error& reason) {
  fail("NVIDIA's driver is not installed ({})", reason.what());
}

}  // namespace

const Api& cu() {
  static const Api api = [] {
    void* driver = open_driver();
    const auto find = [&](const char* name) {
      void* function = find_symbol(driver, name);
      if (function == nullptr) fail("NVIDIA's driver is too old: it lacks {}", name);
      return function;
    };
#define GANNET_FIND(name, suffix, ...) \
  reinterpret_cast<decltype(Api::name)>(find("cu" #name suffix)),
    return Api{GANNET_CUDA_FUNCTIONS(GANNET_FIND)};
#undef GANNET_FIND
  }();
  return api;
}

void check(Status status, std::string_view action) {
  constexpr Status out_of_memory = 2, first_kernel_fault = 700, last_kernel_fault = 719;
  if (status == 0) return;
  if (status == out_of_memory) fail("CUDA could not {}: the GPU has too little memory", action);
  const char* cause = nullptr;
  cu().GetErrorString(status, &cause);
  const std::string message = fmt::format("CUDA could not {}: {} (error {})", action,
                                          cause != nullptr ? cause : "it gives no cause", status);
  if (status >= first_kernel_fault && status <= last_kernel_fault) throw DeviceLost(message);
  throw Error(message);
}

}  // namespace gannet::cuda
