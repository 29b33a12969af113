#include "tests/support/devices.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/base/error.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu/gpu_device.h"

namespace gannet::test {
namespace {

// Opened by its first test, and kept for the rest.
struct Candidate {
  std::string label;
  std::string name;
  DeviceOptions options;
  bool required = false;
  void (*adjust)(gpu::Hardware&) = nullptr;  // Throws if the device is not what is wanted.
  std::unique_ptr<Device> device;
};

bool is_required(std::string_view gpu) {
  if (gpu.starts_with("CUDA")) return is_set("GANNET_REQUIRE_CUDA");
  if (gpu.starts_with("SYCL")) return is_set("GANNET_REQUIRE_SYCL");
  return is_set(gpu.starts_with("Vulkan") ? "GANNET_REQUIRE_VULKAN" : "GANNET_REQUIRE_OPENCL");
}

// The buffers are far smaller than any GPU's, so that the tests' weights are split.
void with_least_limits(gpu::Hardware& hardware) {
  hardware.max_threads = gpu::least_threads;
  hardware.shared_bytes = gpu::least_shared_bytes;
  hardware.largest_buffer = 128 << 10;
}

void with_subgroups(gpu::Hardware& hardware) {
  if (hardware.subgroup == 1) fail("the device has no subgroups of {}", hardware.width);
}

void open(Candidate& candidate) {
  std::unique_ptr<Device> device = open_device(candidate.name, candidate.options);
  if (candidate.adjust != nullptr)
    candidate.adjust(dynamic_cast<gpu::GpuDevice&>(*device).hardware());
  candidate.device = std::move(device);
}

std::vector<Candidate> candidates() {
  constexpr int threads = 3;  // Divides few shapes evenly.
  std::vector<Candidate> all;
  for (const CpuIsa& isa : cpu_isas()) {
    std::string label = "cpu_" + isa.name;
    std::ranges::replace(label, '-', '_');
    all.push_back({label, "CPU", {.threads = threads, .cpu_isa = isa.name}, isa.usable});
  }
  all.push_back({"cpu_no_repack", "CPU", {.threads = threads, .repack = false}, true});

  const bool needs_vulkan = is_required("Vulkan0");
  all.push_back({"vulkan", "Vulkan0", {}, needs_vulkan});
  all.push_back({"vulkan_no_coopmat", "Vulkan0", {.gpu_features_off = {"coopmat"}}, needs_vulkan});
  all.push_back({"vulkan_least",
                 "Vulkan0",
                 {.gpu_features_off = {"coopmat", "integer-dot"}},
                 needs_vulkan,
                 with_least_limits});

  const bool needs_opencl = is_required("OpenCL0");
  all.push_back({"opencl", "OpenCL0", {}, needs_opencl});
  all.push_back({"opencl_adreno",
                 "OpenCL0",
                 {.gpu_family = "adreno"},
                 is_set("GANNET_REQUIRE_SUBGROUPS"),
                 with_subgroups});
  all.push_back(
      {"opencl_least",
       "OpenCL0",
       {.gpu_features_off = {"integer-dot", "f16", "command-buffers"}, .gpu_family = "generic"},
       needs_opencl,
       with_least_limits});
  const bool needs_cuda = is_required("CUDA0");
  all.push_back({"cuda", "CUDA0", {}, needs_cuda});
  all.push_back({"cuda_ampere", "CUDA0", {.gpu_family = "ampere"}, needs_cuda});
  all.push_back({"cuda_turing", "CUDA0", {.gpu_family = "turing"}, needs_cuda});
  all.push_back(
      {"cuda_least",
       "CUDA0",
       {.gpu_features_off = {"graphs", "dependent-launch", "integer-dot", "mma", "clusters"}},
       needs_cuda,
       with_least_limits});

  all.push_back({"sycl", "SYCL0", {}, is_required("SYCL0")});
  return all;
}

class OnDevice : public testing::Test {
 public:
  OnDevice(Candidate& candidate, const DeviceTest& test) : candidate_(candidate), test_(test) {}

  void TestBody() override {
    try {
      if (!candidate_.device) open(candidate_);
    } catch (const Error& reason) {
      if (candidate_.required) FAIL() << reason.what();
      GTEST_SKIP() << reason.what();
    }
    test_.body(*candidate_.device);
  }

 private:
  Candidate& candidate_;
  const DeviceTest& test_;
};

}  // namespace

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

void WithDevice::open(const std::string& name) {
  try {
    device = open_device(name);
  } catch (const Error& reason) {
    if (is_required(name)) FAIL() << reason.what();
    GTEST_SKIP() << reason.what();
  }
}

int run_on_every_device(int argc, char** argv, const std::vector<DeviceTest>& tests) {
  testing::InitGoogleTest(&argc, argv);
  std::vector<Candidate> all = candidates();
  for (Candidate& candidate : all) {
    for (const DeviceTest& test : tests) {
      if (test.needs_gpu && candidate.name == "CPU") continue;
      testing::RegisterTest(candidate.label.c_str(), test.name.c_str(), nullptr, nullptr, __FILE__,
                            __LINE__, [&] { return new OnDevice(candidate, test); });
    }
  }
  return RUN_ALL_TESTS();
}

}  // namespace gannet::test
