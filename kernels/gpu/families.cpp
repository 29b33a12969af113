#include "kernels/gpu/families.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/base/error.h"

namespace gannet::gpu {
namespace {

// Only NVIDIA's row has been measured on a GPU. The last is safe on any device.
constexpr Family families[] = {
    {"nvidia", 32, 1024, 0, 1, 1},
    {"intel", 16, 256, 4, 32, 16},
    {"adreno", 64, 256, 16, 1, 1},
    {"generic", 32, least_threads, 0, 1, 1},
};

}  // namespace

bool is_family(std::string_view name) {
  return std::ranges::count(families, name, &Family::name) > 0;
}

const Family& find_family(std::string_view backend, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Family& family : families) {
    if (family.name == name) return family;
    names.push_back(family.name);
  }
  fail("{} has no family '{}' (it has {})", backend, name, fmt::join(names, ", "));
}

Hardware plain_hardware(const Report& r, const Family& family) {
  constexpr int reserved_bytes = 64;  // Some compilers keep a few bytes of local memory.
  return {.cores = std::max(1, r.compute_units / (r.is_software ? 1 : family.units_a_core)),
          .subgroup = 1,
          .width = family.width,
          .max_threads = std::min(r.max_threads, family.max_threads),
          .shared_bytes = std::min(r.shared_bytes, 48 << 10) - reserved_bytes,
          .largest_buffer = r.largest_buffer,
          .subgroup_rows = family.subgroup_rows,
          .row_lanes = family.row_lanes,
          .is_software = r.is_software};
}

DeviceInfo describe(const Report& r, std::string backend, std::string features) {
  return {.backend = std::move(backend),
          .description = r.name,
          .features = std::move(features),
          .kind = r.is_software          ? DeviceInfo::Kind::Software
                  : r.shares_host_memory ? DeviceInfo::Kind::IntegratedGpu
                                         : DeviceInfo::Kind::DiscreteGpu,
          .memory_bytes = r.memory_bytes,
          .driver = r.driver};
}

bool FeatureChoice::operator()(std::string_view feature, bool is_offered) {
  if (!is_offered || std::ranges::count(off_, feature) != 0) return false;
  text_ += fmt::format(" {}", feature);
  return true;
}

}  // namespace gannet::gpu
