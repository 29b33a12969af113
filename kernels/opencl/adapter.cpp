#include "kernels/opencl/adapter.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "kernels/base/error.h"

namespace gannet::opencl {
namespace {

// Queries of extensions.
constexpr cl_device_info dot_capabilities = 0x1073;
constexpr cl_bitfield packed_dot_bit = 1;
constexpr cl_device_info nvidia_major = 0x4000;
constexpr cl_device_info nvidia_minor = 0x4001;
constexpr cl_device_info intel_subgroup_sizes = 0x4108;

template <typename T>
T value_of(cl_device_id device, cl_device_info name) {
  const std::vector<T> values = query<T>(cl().GetDeviceInfo, device, name);
  return values.empty() ? T{} : values[0];
}

std::string text_of(cl_device_id device, cl_device_info name) {
  const std::vector<char> letters = query<char>(cl().GetDeviceInfo, device, name);
  return letters.empty() ? "" : letters.data();
}

DriverReport ask_driver(cl_device_id device) {
  DriverReport r{
      {.name = text_of(device, CL_DEVICE_NAME),
       .is_software = (value_of<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0,
       .shares_host_memory = value_of<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
       .compute_units = int(value_of<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
       .max_threads = int(std::min(value_of<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                   value_of<size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES))),
       .shared_bytes = int(value_of<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
       .memory_bytes = value_of<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
       .largest_buffer = value_of<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)}};
  r.driver = text_of(device, CL_DEVICE_VERSION) + " " + text_of(device, CL_DRIVER_VERSION);
  r.has_compiler = value_of<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
  int major = 0;
  int minor = 0;
  if (std::sscanf(r.driver.c_str(), "OpenCL %d.%d", &major, &minor) == 2) {
    r.version = 10 * major + minor;
  }
  std::istringstream extensions(text_of(device, CL_DEVICE_EXTENSIONS));
  r.extensions = {std::istream_iterator<std::string>(extensions), {}};
  if (r.extensions.contains("cl_intel_required_subgroup_size")) {
    r.subgroup_sizes = query<size_t>(cl().GetDeviceInfo, device, intel_subgroup_sizes);
  }
  if (r.extensions.contains("cl_khr_integer_dot_product")) {
    r.has_packed_dot = (value_of<cl_bitfield>(device, dot_capabilities) & packed_dot_bit) != 0;
  }
  if (r.extensions.contains("cl_nv_device_attribute_query")) {
    r.nvidia_capability =
        int(10 * value_of<cl_uint>(device, nvidia_major) + value_of<cl_uint>(device, nvidia_minor));
  }
  return r;
}

// Calls one of the functions that give a list and its length. Empty if it fails.
template <typename T, typename Function, typename... Arguments>
std::vector<T> enumerate(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<T> list(count);
  if (function(arguments..., count, list.data(), nullptr) != CL_SUCCESS) return {};
  return list;
}

}  // namespace

std::vector<Adapter> find_adapters(const DeviceOptions& options) {
  std::vector<Adapter> adapters;
  std::string reason = "no driver found a device";
  for (cl_platform_id platform : enumerate<cl_platform_id>(cl().GetPlatformIDs)) {
    for (cl_device_id device :
         enumerate<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      const DriverReport report = ask_driver(device);
      if (const std::string missing = missing_requirement(report); !missing.empty()) {
        reason = fmt::format("{} lacks {}", report.name, missing);
        continue;
      }
      adapters.push_back(choose_features(report, options));
      adapters.back().platform = platform;
      adapters.back().handle = device;
    }
  }
  if (adapters.empty()) throw Error(reason);
  std::stable_partition(adapters.begin(), adapters.end(),
                        [](const Adapter& a) { return !a.hardware.is_software; });
  for (size_t i = 0; i < adapters.size(); ++i) adapters[i].info.name = fmt::format("OpenCL{}", i);
  return adapters;
}

}  // namespace gannet::opencl
