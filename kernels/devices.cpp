#include "kernels/devices.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "kernels/base/error.h"
#include "kernels/base/hash.h"
#include "kernels/base/log.h"
#include "kernels/base/stopwatch.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/cuda_device.h"
#include "kernels/device_merit.h"
#include "kernels/gpu/disk_cache.h"
#include "kernels/gpu/families.h"
#include "kernels/gpu/program_text.h"
#include "kernels/opencl/opencl_device.h"
#include "kernels/platform/system.h"
#include "kernels/reference/reference_device.h"
#include "kernels/sycl/sycl_device.h"
#include "kernels/vulkan/vulkan_device.h"

namespace gannet {
namespace {

struct GpuBackend {
  std::string_view name;
  std::vector<DeviceInfo> (*describe)();
  std::unique_ptr<Device> (*open)(size_t index, const DeviceOptions& options);
};

std::vector<GpuBackend> gpu_backends() {
  std::vector<GpuBackend> backends{{"CUDA", describe_cuda_devices, open_cuda_device}};
#ifdef GANNET_VULKAN
  backends.push_back({"Vulkan", describe_vulkan_devices, open_vulkan_device});
#endif
#ifdef GANNET_OPENCL
  backends.push_back({"OpenCL", describe_opencl_devices, open_opencl_device});
#endif
  backends.push_back({"SYCL", describe_sycl_devices, open_sycl_device});
  return backends;
}

bool has_asked_a_driver = false;

// Adds the back end's devices to the list, or why it has none.
void add_devices(const GpuBackend& backend, DeviceList& list) {
  has_asked_a_driver = true;
  try {
    for (DeviceInfo& gpu : backend.describe()) list.devices.push_back(std::move(gpu));
  } catch (const Error& reason) {
    list.missing.push_back(fmt::format("{}: {}", backend.name, reason.what()));
  }
}

bool has_real_gpu() {
  return std::ranges::any_of(gpu_backends(), [](const GpuBackend& backend) {
    DeviceList list;
    add_devices(backend, list);
    return std::ranges::any_of(list.devices, merit_as_default);
  });
}

// A driver that has been asked stays in memory, and a software one is large. So the question is
// asked apart, unless the answer was yes the last time: then it would only double the wait.
constexpr std::string_view presence_key = "Whether there is a real GPU";

bool may_have_real_gpu() {
  if (has_asked_a_driver || gpu::read_cached(presence_key) == "yes") return true;
  if (!ask_apart(has_real_gpu)) return false;
  gpu::write_cached(presence_key, "yes");
  return true;
}

}  // namespace

DeviceList list_devices() {
  DeviceList list{.devices = {describe_cpu({})}};
  for (const GpuBackend& backend : gpu_backends()) add_devices(backend, list);
  return list;
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceOptions& options) {
  if (name == "CPU") return open_cpu_device(options);
  if (name == "Reference") return open_reference_device();

  // A driver can take a second to start, so none is asked without need.
  const bool seeks_gpu = !name.empty() || may_have_real_gpu();
  for (const GpuBackend& backend : seeks_gpu ? gpu_backends() : std::vector<GpuBackend>()) {
    if (!name.empty() && !name.starts_with(backend.name)) continue;
    DeviceList list;
    const Stopwatch asking;
    add_devices(backend, list);
    log_info("{}: asked for its devices in {:.3f} s", backend.name, asking.seconds());
    for (const std::string& reason : list.missing) log_info("{}", reason);
    for (const DeviceInfo& gpu : list.devices) {
      log_info("{}: {}, {} MiB{}", gpu.name, gpu.description, gpu.memory_bytes >> 20,
               merit_as_default(gpu) == 0 ? ", which runs only if it is named" : "");
    }
    const auto judge = [&](const DeviceInfo& gpu) {
      if (!name.empty()) return size_t(gpu.name == name);
      return std::ranges::count(options.passed_over, gpu.name) > 0 ? 0 : merit_as_default(gpu);
    };
    const auto best = std::ranges::max_element(list.devices, {}, judge);
    if (best == list.devices.end() || judge(*best) == 0) continue;
    log_info("{} is chosen: it is {}", best->name,
             name.empty() ? "the best GPU of the first back end that has one" : "named");
    return backend.open(best - list.devices.begin(), options);
  }
  if (name.empty()) {
    if (seeks_gpu && options.passed_over.empty()) gpu::write_cached(presence_key, "no");
    log_info("The CPU is chosen: there is no real GPU that suits");
    return open_cpu_device(options);
  }

  const DeviceList list = list_devices();
  std::string known;
  for (const DeviceInfo& device : list.devices) known += (known.empty() ? "" : ", ") + device.name;
  for (const std::string& reason : list.missing) known += "; " + reason;
  fail("there is no device {} (found: {})", name, known);
}

std::vector<std::string> optional_features(const DeviceInfo& gpu) {
  std::vector<std::string> features;
  std::istringstream words(gpu.features);
  for (std::string word; words >> word;) {
    if (!gpu::is_family(word)) features.push_back(word);
  }
  return features;
}

std::string identity_of(const DeviceInfo& gpu) {
  uint64_t sources = 0;
  for (const auto& [name, text] : gpu::source_files()) sources = hash_text(text, sources);
  return fmt::format("{}; {}; {}; {}; {:016x}", gpu.backend, gpu.description, gpu.driver,
                     gpu.features, sources);
}

}  // namespace gannet
