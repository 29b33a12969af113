// Chooses how the kernels use a device, from what its driver reports.
#include <fmt/format.h>

#include <algorithm>

#include "kernels/error.h"
#include "kernels/opencl/adapter.h"

namespace gannet::opencl {
namespace {

constexpr std::string_view nvidia_extension = "cl_nv_device_attribute_query";
constexpr std::string_view intel_extension = "cl_intel_required_subgroup_size";
constexpr std::string_view qualcomm_extension = "cl_qcom_reqd_sub_group_size";

struct Family {
  std::string_view name;
  std::string_view extension;  // That gives its devices away.
  int width;                   // Of a subgroup.
  int max_threads;
  int subgroup_rows;
  int units_a_core;  // Intel counts execution units, which share a core's local memory.
};

// Only NVIDIA's row has been measured. The last is safe on any device.
constexpr Family families[] = {
    {"nvidia", nvidia_extension, 32, 1024, 0, 1},
    {"intel", intel_extension, 16, 256, 4, 16},
    {"adreno", qualcomm_extension, 64, 256, 16, 1},
    {"generic", "", 32, gpu::least_threads, 0, 1},
};

constexpr std::string_view feature_names[] = {"subgroups", "integer-dot", "f16", "mma",
                                              "command-buffers"};

const Family& family_of(const DriverReport& r, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Family& family : families) {
    const bool is_own = family.extension.empty() || r.extensions.contains(family.extension);
    if (name.empty() ? is_own : name == family.name) return family;
    names.push_back(family.name);
  }
  fail("OpenCL has no family '{}' (it has {})", name, fmt::join(names, ", "));
}

// The macros that give kernels subgroups of the family's width; none if they cannot be had.
std::vector<std::string> subgroup_macros(const DriverReport& r, const Family& family) {
  if (family.extension.empty()) return {};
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

gpu::Hardware limits_of(const DriverReport& r, const Family& family) {
  constexpr int reserved_bytes = 64;  // Some compilers keep a few bytes of local memory.
  const bool is_software = (r.type & CL_DEVICE_TYPE_CPU) != 0;
  return {.cores = std::max(1, r.compute_units / (is_software ? 1 : family.units_a_core)),
          .subgroup = 1,
          .width = family.width,
          .max_threads = std::min(r.max_threads, family.max_threads),
          .shared_bytes = std::min(r.shared_bytes, 48 << 10) - reserved_bytes,
          .largest_buffer = r.largest_buffer,
          .subgroup_rows = family.subgroup_rows,
          .is_software = is_software};
}

}  // namespace

std::string missing_requirement(const DriverReport& r) {
  if (r.version < 12) return "OpenCL 1.2";
  if (!r.has_compiler) return "a compiler";
  if (r.max_threads < gpu::least_threads) return "workgroups of 128";
  return r.shared_bytes < gpu::least_shared_bytes ? "16 KiB of local memory" : "";
}

Adapter choose_features(const DriverReport& r, const DeviceOptions& options) {
  for (const std::string& name : options.gpu_features_off) {
    if (std::ranges::count(feature_names, name) != 0) continue;
    fail("OpenCL has no feature '{}' (it has {})", name, fmt::join(feature_names, ", "));
  }
  const Family& family = family_of(r, options.gpu_family);
  std::vector<std::string_view> used{family.name};
  const auto uses = [&](std::string_view name, bool is_offered) {
    if (!is_offered || std::ranges::count(options.gpu_features_off, name) != 0) return false;
    used.push_back(name);
    return true;
  };

  Adapter adapter{.report = r, .hardware = limits_of(r, family)};
  gpu::Hardware& hardware = adapter.hardware;
  if (auto macros = subgroup_macros(r, family); uses("subgroups", !macros.empty())) {
    hardware.subgroup = family.width;
    adapter.macros = std::move(macros);
  }
  const bool has_ptx = std::ranges::count(adapter.macros, "USE_PTX") != 0;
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
  adapter.build_options =
      fmt::format("-cl-std=CL{} -cl-denorms-are-zero -w", is_plain_c        ? "1.2"
                                                          : r.version >= 30 ? "3.0"
                                                                            : "2.0");
  adapter.info = {.backend = "OpenCL",
                  .description = r.name,
                  .features = fmt::format("{}", fmt::join(used, " ")),
                  .kind = hardware.is_software   ? DeviceInfo::Kind::Software
                          : r.shares_host_memory ? DeviceInfo::Kind::IntegratedGpu
                                                 : DeviceInfo::Kind::DiscreteGpu,
                  .memory_bytes = r.memory_bytes};
  return adapter;
}

}  // namespace gannet::opencl
