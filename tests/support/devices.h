// The devices that tests run on. Each set of kernels counts as one.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "kernels/device.h"

namespace gannet::test {

struct DeviceTest {
  std::string name;
  std::function<void(Device&)> body;
  bool needs_gpu = false;
};

// The `main` of a program that runs each test on each device, as DEVICE.NAME. The devices are
// cpu_ISA for each instruction set, cpu_no_repack, vulkan, vulkan_no_coopmat, opencl,
// opencl_adreno, cuda, cuda_ampere, cuda_turing, sycl, and vulkan_least, opencl_least and
// cuda_least, which have no optional feature and the lowest limits. An absent one skips its tests,
// unless GANNET_REQUIRE_VULKAN, _OPENCL, _CUDA or _SYCL is 1.
int run_on_every_device(int argc, char** argv, const std::vector<DeviceTest>& tests);

bool is_set(const char* variable);  // To 1, in the environment.

// For the tests of one back end.
class WithDevice : public testing::Test {
 protected:
  void open(const std::string& name);  // In SetUp(). It skips or fails the test as above.

  std::unique_ptr<Device> device;
};

}  // namespace gannet::test
