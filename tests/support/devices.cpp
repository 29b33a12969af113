#include "tests/support/devices.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/cpu_device.h"
#include "kernels/error.h"

namespace gannet::test {
namespace {

// Opened by its first test, and kept for the rest.
struct Candidate {
  std::string label;
  std::string name;
  DeviceOptions options;
  bool required = false;
  std::unique_ptr<Device> device;
};

std::vector<Candidate> candidates() {
  constexpr int threads = 3;  // Divides few shapes evenly.
  std::vector<Candidate> all;
  for (const CpuIsa& isa : cpu_isas()) {
    std::string label = "cpu_" + isa.name;
    std::ranges::replace(label, '-', '_');
    all.push_back({label, "CPU", {.threads = threads, .cpu_isa = isa.name}, isa.usable});
  }
  all.push_back({"cpu_no_repack", "CPU", {.threads = threads, .repack = false}, true});

  const char* setting = std::getenv("GANNET_REQUIRE_VULKAN");
  const bool required = setting != nullptr && std::string_view(setting) == "1";
  all.push_back({"vulkan", "Vulkan0", {}, required});
  all.push_back({"vulkan_no_coopmat", "Vulkan0", {.gpu_features_off = {"coopmat"}}, required});
  all.push_back(
      {"vulkan_plain", "Vulkan0", {.gpu_features_off = {"coopmat", "integer-dot"}}, required});
  return all;
}

class OnDevice : public testing::Test {
 public:
  OnDevice(Candidate& candidate, const DeviceTest& test) : candidate_(candidate), test_(test) {}

  void TestBody() override {
    try {
      if (!candidate_.device) candidate_.device = open_device(candidate_.name, candidate_.options);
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

int run_on_every_device(int argc, char** argv, const std::vector<DeviceTest>& tests) {
  testing::InitGoogleTest(&argc, argv);
  std::vector<Candidate> all = candidates();
  for (Candidate& candidate : all) {
    for (const DeviceTest& test : tests) {
      testing::RegisterTest(candidate.label.c_str(), test.name.c_str(), nullptr, nullptr, __FILE__,
                            __LINE__, [&] { return new OnDevice(candidate, test); });
    }
  }
  return RUN_ALL_TESTS();
}

}  // namespace gannet::test
