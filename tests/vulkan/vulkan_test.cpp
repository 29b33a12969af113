// What is Vulkan's own. The kernels are tested in tests/kernels.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "kernels/base/error.h"
#include "kernels/device_merit.h"
#include "kernels/devices.h"
#include "kernels/vulkan/adapter.h"
#include "kernels/vulkan/shaders.h"
#include "tests/support/devices.h"
#include "tests/support/files.h"
#include "tests/support/random.h"

namespace gannet::vulkan {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// A Radeon Pro VII, with no optional feature yet.
DriverReport plain_gpu() {
  DriverReport r;
  r.properties.apiVersion = VK_API_VERSION_1_3;
  r.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  r.properties.limits.maxComputeWorkGroupInvocations = 1024;
  r.properties.limits.maxComputeWorkGroupSize[0] = 1024;
  r.properties.limits.maxComputeSharedMemorySize = 65536;
  r.properties11.subgroupSize = 64;
  r.properties11.subgroupSupportedOperations = ~0U;
  r.features.shaderInt64 = r.features11.storageBuffer16BitAccess = VK_TRUE;
  r.features12.bufferDeviceAddress = r.features12.shaderFloat16 = VK_TRUE;
  return r;
}

std::string features(const DriverReport& report, const std::vector<std::string>& off = {}) {
  return choose_features(report, off).info.features;
}

TEST(VulkanFeatures, MixedDotNeedsF16IntoF32AndCanBeTurnedOff) {
  if (shader_code("gemm.dot2").empty()) GTEST_SKIP() << "this glslc cannot compile it";
  DriverReport report = plain_gpu();
  report.mixed_dot.f16_into_f16 = VK_TRUE;
  EXPECT_EQ(features(report), "");
  report.mixed_dot.f16_into_f32 = VK_TRUE;
  EXPECT_EQ(features(report), "dot2");
  EXPECT_EQ(features(report, {"dot2"}), "");
  report.features12.shaderFloat16 = VK_FALSE;
  EXPECT_EQ(features(report), "");
}

TEST(VulkanFeatures, IntegerDotIsUsedOnlyWhereItIsFast) {
  if (shader_code("gemv.integer_dot").empty()) GTEST_SKIP() << "this glslc cannot compile it";
  DriverReport report = plain_gpu();
  report.features13.shaderIntegerDotProduct = VK_TRUE;
  EXPECT_EQ(features(report), "");
  report.properties13.integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
  EXPECT_EQ(features(report), "integer-dot");
}

TEST(VulkanFeatures, MatricesMustSumInBothWidths) {
  if (shader_code("gemm.matrices").empty()) GTEST_SKIP() << "this glslc cannot compile it";
  DriverReport report = plain_gpu();
  report.features12.vulkanMemoryModel = VK_TRUE;
  MatrixProperties offer{.m = 8, .n = 16, .k = 16, .scope = MatrixProperties::subgroup_scope};
  report.matrices = {offer};
  EXPECT_EQ(features(report), "");
  offer.addend = offer.result = MatrixProperties::f32;
  report.matrices.push_back(offer);
  EXPECT_EQ(choose_features(report, {}).hardware.matrix.m, 8);
}

TEST(VulkanFeatures, IntelHasSubgroupsOf16AndMatricesFromXe2On) {
  if (shader_code("gemm.matrices").empty()) GTEST_SKIP() << "this glslc cannot compile it";
  DriverReport report = plain_gpu();
  report.properties.vendorID = 0x8086;
  report.properties11.subgroupSize = 32;
  report.features12.vulkanMemoryModel = report.features13.subgroupSizeControl = VK_TRUE;
  report.properties13.requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  const MatrixProperties offer{.m = 8, .n = 16, .k = 16, .scope = MatrixProperties::subgroup_scope};
  report.matrices = {offer, offer};
  report.matrices[1].addend = report.matrices[1].result = MatrixProperties::f32;
  for (const uint32_t lanes : {8, 16}) {
    report.properties13.minSubgroupSize = lanes;
    EXPECT_EQ(choose_features(report, {}).hardware.subgroup, 16);
    EXPECT_EQ(features(report), lanes == 16 ? "coopmat" : "");
  }
}

TEST(VulkanFeatures, AnAdrenoIsTheDefaultOnlyThroughOpenCl) {
  DeviceInfo gpu{.backend = "Vulkan",
                 .description = "Qualcomm(R) Adreno(TM) X1-85 GPU",
                 .kind = DeviceInfo::Kind::IntegratedGpu};
  EXPECT_EQ(merit_as_default(gpu), 0u);
  gpu.backend = "OpenCL";
  EXPECT_GT(merit_as_default(gpu), 0u);
}

TEST(VulkanFeatures, AFixedSubgroupLimitsTheWorkgroup) {
  DriverReport report = plain_gpu();
  report.properties11.subgroupSize = 128;
  report.features13.subgroupSizeControl = VK_TRUE;
  report.properties13.requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  report.properties13.minSubgroupSize = 64;
  report.properties13.maxComputeWorkgroupSubgroups = 4;
  const gpu::Hardware hardware = choose_features(report, {}).hardware;
  EXPECT_EQ(hardware.subgroup, 64);
  EXPECT_EQ(hardware.max_threads, 256);
}

TEST(VulkanFeatures, AnotherBackEndsFeatureChangesNothing) {
  const DriverReport report = plain_gpu();
  EXPECT_EQ(features(report, {"mma"}), features(report, {}));
}

TEST(VulkanFeatures, WhatIsMissingIsNamed) {
  DriverReport report = plain_gpu();
  EXPECT_EQ(missing_requirement(report), "");
  report.features12.bufferDeviceAddress = VK_FALSE;
  EXPECT_EQ(missing_requirement(report), "buffer addresses");
}

// No driver at hand can run these, so a validator is their only judge.
TEST(VulkanShaders, TheMixedDotModulesAreValid) {
  if (std::system("'" SPIRV_VAL "' --version | grep -Eq 'Tools v?20(2[6-9]|[3-9])'") != 0) {
    GTEST_SKIP() << "there is no spirv-val of 2026 or later beside glslc";
  }
  const test::TempFolder folder;
  for (const char* name : {"gemm.dot2", "flash.dot2"}) {
    const std::span<const uint32_t> code = shader_code(name);
    EXPECT_THAT(code, testing::Contains(6U << 16 | 6916)) << "OpFDot2MixAcc32VALVE";
    const std::filesystem::path path = folder.path() / name;
    test::write_file(path, {reinterpret_cast<const char*>(code.data()), code.size_bytes()});
    const auto command = fmt::format("'{}' --target-env vulkan1.3 '{}'", SPIRV_VAL, path.string());
    EXPECT_EQ(std::system(command.c_str()), 0) << name;
  }
}

TEST(VulkanErrors, ALostDeviceIsNamed) {
  EXPECT_THAT([] { check(VK_ERROR_DEVICE_LOST, "finish"); },
              ThrowsMessage<Error>(HasSubstr("could not finish: the GPU was lost")));
}

class VulkanDevice : public test::WithDevice {
 protected:
  void SetUp() override { open("Vulkan0"); }
};

TEST_F(VulkanDevice, ASoftwareDriverIsNeverTheDefault) {
  EXPECT_NE(open_device("")->info().kind, DeviceInfo::Kind::Software);
}

TEST_F(VulkanDevice, BuffersNeverOverlapAndTheirRoomIsUsedAgain) {
  test::Random random;
  std::array<std::unique_ptr<Buffer>, 12> buffers;
  for (int turn = 0; turn < 200; ++turn) {
    const int slot = random.below(buffers.size());
    if (const auto& old = buffers[slot]) {
      std::vector<std::byte> found(old->bytes());
      device->read(*old, 0, found);
      ASSERT_TRUE(found == std::vector(found.size(), std::byte(slot + 1))) << "turn " << turn;
    }
    const std::vector fill(4 + 4 * random.below(1 << 19), std::byte(slot + 1));
    buffers[slot] = device->allocate(fill.size(), Device::Reader::Device);
    device->write(*buffers[slot], 0, fill);
  }
  EXPECT_EQ(device->peak_device_bytes(),
            128 << 20);  // One slab, though 200 MiB have come and gone.
}

TEST_F(VulkanDevice, TooLargeABufferIsAnError) {
  EXPECT_THAT([&] { device->allocate(size_t(1) << 44, Device::Reader::Device); },
              ThrowsMessage<Error>(HasSubstr("could not allocate 16777216 MiB")));
}

}  // namespace
}  // namespace gannet::vulkan
