#include "kernels/devices.h"

#include <functional>

#include "kernels/cpu/cpu_device.h"
#include "kernels/error.h"
#include "kernels/reference/reference_device.h"
#include "kernels/vulkan/vulkan_device.h"

namespace gannet {
namespace {

struct GpuBackend {
  std::string_view name;
  std::vector<DeviceInfo> (*describe)();
  std::unique_ptr<Device> (*open)(size_t index, const DeviceOptions& options);
};

std::vector<GpuBackend> gpu_backends() {
  std::vector<GpuBackend> backends;
#ifdef GANNET_VULKAN
  backends.push_back({"Vulkan", describe_vulkan_devices, open_vulkan_device});
#endif
  return backends;
}

// Calls `visit` with each GPU, and returns why a back end has none, for each that has none.
std::vector<std::string> for_each_gpu(
    const std::function<void(const GpuBackend&, size_t index, const DeviceInfo&)>& visit) {
  std::vector<std::string> missing;
  for (const GpuBackend& backend : gpu_backends()) {
    try {
      const std::vector<DeviceInfo> devices = backend.describe();
      for (size_t i = 0; i < devices.size(); ++i) visit(backend, i, devices[i]);
    } catch (const Error& reason) {
      missing.push_back(fmt::format("{}: {}", backend.name, reason.what()));
    }
  }
  return missing;
}

// How well a GPU answers to `name`; 0 if it does not.
size_t merit(const DeviceInfo& gpu, std::string_view name) {
  if (!name.empty()) return gpu.name == name ? 1 : 0;
  if (gpu.kind == DeviceInfo::Kind::DiscreteGpu) return 2 + gpu.memory_bytes;
  return gpu.kind == DeviceInfo::Kind::IntegratedGpu ? 1 : 0;
}

}  // namespace

DeviceList list_devices() {
  DeviceList list{.devices = {describe_cpu({})}};
  list.missing = for_each_gpu(
      [&](const GpuBackend&, size_t, const DeviceInfo& gpu) { list.devices.push_back(gpu); });
  return list;
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceOptions& options) {
  if (name == "CPU") return open_cpu_device(options);
  if (name == "Reference") return open_reference_device();

  std::function<std::unique_ptr<Device>()> open_best;
  size_t best_merit = 0;
  std::string known = "CPU";
  const auto missing = for_each_gpu([&](GpuBackend backend, size_t index, const DeviceInfo& gpu) {
    known += ", " + gpu.name;
    if (merit(gpu, name) <= best_merit) return;
    best_merit = merit(gpu, name);
    open_best = [=] { return backend.open(index, options); };
  });
  if (open_best) return open_best();
  if (name.empty()) return open_cpu_device(options);
  for (const std::string& reason : missing) known += "; " + reason;
  fail("there is no device {} (found: {})", name, known);
}

}  // namespace gannet
