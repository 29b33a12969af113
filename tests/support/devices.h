// The devices that tests run on. Each set of kernels counts as one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/device.h"

namespace gannet::test {

struct DeviceTest {
  std::string name;
  std::function<void(Device&)> body;
};

// The `main` of a program that runs each test on each device, as DEVICE.NAME. The devices are
// cpu_ISA for each instruction set, cpu_no_repack, vulkan, vulkan_no_coopmat and vulkan_plain.
// An absent one skips its tests, except that Vulkan's fail if GANNET_REQUIRE_VULKAN is 1.
int run_on_every_device(int argc, char** argv, const std::vector<DeviceTest>& tests);

}  // namespace gannet::test
