// The devices that SYCL offers, and how the kernels will use them.
#pragma once

#include "kernels/base/error.h"
#include "kernels/devices.h"
#include "kernels/gpu/hardware.h"
#include "kernels/sycl/runtime.h"

namespace gannet::oneapi {

// Runs `work`, and turns the runtime's faults into errors that say what was being done.
template <typename Work>
auto attempt(std::string_view action, Work work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& fault) {
    const std::string message = fmt::format("SYCL could not {}: {}", action, fault.what());
    // SYCL has no code for it, but its message names the back end's.
    if (message.find("DEVICE_LOST") != std::string::npos) throw DeviceLost(message);
    throw Error(message);
  }
}

struct Adapter {
  size_t index = 0;  // Among the runtime's devices.
  DeviceInfo info;
  gpu::Hardware hardware;
};

// The devices that can run the kernels. Throws the reason if there is none.
std::vector<Adapter> find_adapters(Runtime& runtime, const DeviceOptions& options = {});

std::unique_ptr<Device> open_adapter(Runtime& runtime, const Adapter& adapter);

}  // namespace gannet::oneapi
