#include "kernels/cuda/adapter.h"

#include <algorithm>
#include <climits>

#include "kernels/base/error.h"
#include "kernels/cuda/api.h"

namespace gannet::cuda {
namespace {

constexpr int turing = 75, ampere = 80, hopper = 90;

// A GPU can run as an earlier family would, which is how their code is tested.
int latest_capability_of(std::string_view family) {
  return family == "turing" ? turing : family == "ampere" ? ampere : INT_MAX;
}

int attribute_of(int ordinal, DeviceAttribute attribute) {
  int value = 0;
  check(cu().DeviceGetAttribute(&value, attribute, ordinal), "describe a GPU");
  return value;
}

DriverReport ask_driver(int ordinal, int version) {
  using enum DeviceAttribute;
  std::array<char, 256> name{};
  size_t bytes = 0;
  check(cu().DeviceGetName(name.data(), name.size() - 1, ordinal), "describe a GPU");
  check(cu().DeviceTotalMem(&bytes, ordinal), "describe a GPU");
  return {
      {.name = name.data(),
       .shares_host_memory = attribute_of(ordinal, IsIntegrated) != 0,
       .compute_units = attribute_of(ordinal, Cores),
       .max_threads = 1024,
       .shared_bytes = attribute_of(ordinal, MostSharedBytes),
       .memory_bytes = bytes,
       .largest_buffer = bytes,
       .driver = fmt::format("CUDA {}.{}, with compiler {}.{}", version / 1000, version % 1000 / 10,
                             compiler_version() / 1000, compiler_version() % 1000 / 10)},
      10 * attribute_of(ordinal, MajorCapability) + attribute_of(ordinal, MinorCapability)};
}

}  // namespace

Adapter choose_features(const DriverReport& r, const DeviceOptions& options) {
  const gpu::Family& family = gpu::find_family("CUDA", "nvidia");
  const int capability =
      nearest_known_capability(std::min(r.capability, latest_capability_of(options.gpu_family)));
  gpu::FeatureChoice uses(family, options.gpu_features_off);
  Adapter adapter{.hardware = gpu::plain_hardware(r, family),
                  .target = {capability, capability == r.capability}};
  gpu::Hardware& hardware = adapter.hardware;
  hardware.subgroup = family.width;
  hardware.workgroups_share_writes = true;
  adapter.has_graphs = uses("graphs", true);
  adapter.target.has_dependent_launch = uses("dependent-launch", capability >= hopper);
  hardware.picks_bytes = true;
  hardware.integer_dot = uses("integer-dot", true);
  if (uses("mma", true)) hardware.matrix = {16, 16, 16};
  hardware.has_clusters = uses("clusters", capability >= hopper);
  hardware.has_bulk_copies = uses("bulk-copy", hardware.has_matrices() && capability >= hopper);
  hardware.has_warpgroups =
      uses("wgmma", hardware.has_matrices() && capability == hopper && r.capability == hopper);
  hardware.ring_bytes = r.shared_bytes;
  adapter.info = gpu::describe(r, "CUDA", uses.text());
  if (capability != r.capability) adapter.info.driver += fmt::format(", for sm_{}", capability);
  return adapter;
}

std::vector<Adapter> find_adapters(const DeviceOptions& options) {
  int version = 0, count = 0;
  check(cu().DriverGetVersion(&version), "start");
  if (version / 1000 < compiler_version() / 1000) {
    fail("NVIDIA's driver is for CUDA {}, and gannet needs {}", version / 1000,
         compiler_version() / 1000);
  }
  check(cu().Init(0), "start");
  check(cu().DeviceGetCount(&count), "list the GPUs");
  std::vector<Adapter> adapters;
  std::string reason = "the driver found no GPU";
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const DriverReport report = ask_driver(ordinal, version);
    if (report.capability < turing) {
      reason = report.name + " is older than Turing";
    } else if (attribute_of(ordinal, DeviceAttribute::HasMemoryPools) == 0) {
      reason = report.name + " lacks memory pools";
    } else {
      adapters.push_back(choose_features(report, options));
      adapters.back().ordinal = ordinal;
      adapters.back().info.name = fmt::format("CUDA{}", adapters.size() - 1);
    }
  }
  if (adapters.empty()) throw Error(reason);
  return adapters;
}

}  // namespace gannet::cuda
