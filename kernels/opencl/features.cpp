// Chooses how the kernels use a device, from what its driver reports.
#include <fmt/format.h>

#include <algorithm>

#include "kernels/opencl/adapter.h"

namespace gannet::opencl {
namespace {

constexpr std::string_view nvidia_extension = "cl_nv_device_attribute_query";
constexpr std::string_view intel_extension = "cl_intel_required_subgroup_size";
constexpr std::string_view qualcomm_extension = "cl_qcom_reqd_sub_group_size";

std::string_view own_family(const DriverReport& r) {
  if (r.extensions.contains(nvidia_extension)) return "nvidia";
  if (r.extensions.contains(intel_extension)) return "intel";
  return r.extensions.contains(qualcomm_extension) ? "adreno" : "generic";
}

// The macros that give kernels subgroups of the family's width; none if they cannot be had.
std::vector<std::string> subgroup_macros(const DriverReport& r, const gpu::Family& family) {
  if (family.name == "generic") return {};
  if (r.nvidia_capability >= 50 && family.width == 32) return {"USE_PTX"};
  const bool by_intel = std::ranges::count(r.subgroup_sizes, size_t(family.width)) != 0;
  const bool by_qualcomm = r.extensions.contains(qualcomm_extension) && family.width == 64;
  if (!by_intel && !by_qualcomm) return {};
  const std::string size = by_intel ? "USE_INTEL_SIZE" : "USE_QUALCOMM_SIZE";
  if (r.version >= 20 && r.extensions.contains("cl_khr_subgroup_shuffle")) {
    return {size, "USE_KHR_SHUFFLE"};
  }
  if (r.extensions.contains("cl_intel_subgroups")) return {size, "USE_INTEL_SHUFFLE"};
  return {};
}

}  // namespace

std::string missing_requirement(const DriverReport& r) {
  if (r.version < 12) return "OpenCL 1.2";
  if (!r.has_compiler) return "a compiler";
  if (r.max_threads < gpu::least_threads) return "workgroups of 128";
  return r.shared_bytes < gpu::least_shared_bytes ? "16 KiB of local memory" : "";
}

Adapter choose_features(const DriverReport& r, const DeviceOptions& options) {
  const gpu::Family& family =
      gpu::find_family("OpenCL", options.gpu_family.empty() ? own_family(r) : options.gpu_family);
  gpu::FeatureChoice uses(family, options.gpu_features_off);
  Adapter adapter{.report = r, .hardware = gpu::plain_hardware(r, family)};
  gpu::Hardware& hardware = adapter.hardware;
  if (auto macros = subgroup_macros(r, family); uses("subgroups", !macros.empty())) {
    hardware.subgroup = family.width;
    adapter.macros = std::move(macros);
  }
  const bool has_ptx = std::ranges::count(adapter.macros, "USE_PTX") != 0;
  hardware.picks_bytes = has_ptx;
  hardware.integer_dot = uses(
      "integer-dot", has_ptx ? r.nvidia_capability >= 61 : r.has_packed_dot && r.version >= 30);
  if (uses("f16", !has_ptx && r.extensions.contains("cl_khr_fp16"))) {
    adapter.macros.emplace_back("USE_F16");
  }
  if (uses("mma", has_ptx && r.nvidia_capability >= 80)) hardware.matrix = {16, 16, 16};
  adapter.has_command_buffers =
      uses("command-buffers", r.extensions.contains("cl_khr_command_buffer"));
  // Without subgroups a thread's loops span whole heads, and are too long to unroll by force.
  if (hardware.subgroup > 1 && !hardware.is_software) adapter.macros.emplace_back("USE_UNROLLING");

  const bool is_plain_c =
      has_ptx || r.version < 20 || (hardware.subgroup == 1 && !hardware.integer_dot);
  const char* standard = is_plain_c ? "1.2" : r.version >= 30 ? "3.0" : "2.0";
  // Q6_K's f16 scales are often subnormal. Only NVIDIA's driver is known to spare them when it is
  // allowed to flush.
  adapter.build_options = fmt::format("-cl-std=CL{} -w{}", standard,
                                      r.nvidia_capability > 0 ? " -cl-denorms-are-zero" : "");
  adapter.info = gpu::describe(r, "OpenCL", uses.text());
  return adapter;
}

}  // namespace gannet::opencl
