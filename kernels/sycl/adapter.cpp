#include "kernels/sycl/adapter.h"

#include <algorithm>

#include "kernels/gpu/families.h"

namespace gannet::oneapi {

std::vector<Adapter> find_adapters(Runtime& runtime, const DeviceOptions& options) {
  const gpu::Family& family =
      gpu::find_family("SYCL", options.gpu_family.empty() ? "intel" : options.gpu_family);
  const auto reports = attempt("list its devices", [&] { return runtime.devices(); });
  std::vector<Adapter> adapters;
  std::string reason = "the runtime found no device";
  for (size_t i = 0; i < reports.size(); ++i) {
    const DriverReport& report = reports[i];
    std::string lacks = report.lacks;
    if (std::ranges::count(report.subgroup_sizes, size_t(family.width)) == 0) {
      lacks = fmt::format("subgroups of {}", family.width);
    }
    if (!lacks.empty()) {
      reason = fmt::format("{} lacks {}", report.name, lacks);
      continue;
    }
    gpu::FeatureChoice uses(family, options.gpu_features_off);
    Adapter adapter{.index = i, .hardware = gpu::plain_hardware(report, family)};
    adapter.hardware.subgroup = family.width;
    adapter.hardware.integer_dot = uses("integer-dot", true);
    adapter.info = gpu::describe(report, "SYCL", uses.text());
    adapter.info.name = fmt::format("SYCL{}", adapters.size());
    adapters.push_back(std::move(adapter));
  }
  if (adapters.empty()) throw Error(reason);
  return adapters;
}

}  // namespace gannet::oneapi
