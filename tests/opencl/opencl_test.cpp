// What is OpenCL's own. The kernels are tested in tests/kernels.
#include <gmock/gmock.h>

#include "kernels/base/error.h"
#include "kernels/gpu/gpu_device.h"
#include "kernels/gpu/program_text.h"
#include "kernels/opencl/adapter.h"
#include "tests/support/devices.h"
#include "tests/support/files.h"
#include "tests/support/random.h"

namespace gannet::opencl {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::ThrowsMessage;

DriverReport gpu_with(std::set<std::string, std::less<>> extensions) {
  DriverReport report{{.compute_units = 96, .max_threads = 1024, .shared_bytes = 32 << 10}};
  report.version = 30;
  report.extensions = std::move(extensions);
  report.has_compiler = true;
  return report;
}

TEST(OpenClFeatures, AnUnknownGpuGetsPlainKernels) {
  const Adapter adapter = choose_features(gpu_with({"cl_khr_subgroup_shuffle"}), {});
  EXPECT_EQ(adapter.info.features, "generic");
  EXPECT_EQ(adapter.hardware.subgroup, 1);
  EXPECT_EQ(adapter.hardware.max_threads, 128);
  EXPECT_THAT(adapter.build_options, HasSubstr("CL1.2"));
  EXPECT_THAT(adapter.build_options, testing::Not(HasSubstr("denorms")));
}

TEST(OpenClFeatures, NvidiaGetsWhatItsGenerationHas) {
  DriverReport report = gpu_with({"cl_nv_device_attribute_query"});
  for (const auto& [capability, features] : {std::pair{52, "nvidia subgroups"},
                                             {75, "nvidia subgroups integer-dot"},
                                             {86, "nvidia subgroups integer-dot mma"}}) {
    report.nvidia_capability = capability;
    EXPECT_EQ(choose_features(report, {}).info.features, features);
  }
  EXPECT_EQ(choose_features(report, {.gpu_features_off = {"subgroups"}}).info.features, "nvidia");
}

TEST(OpenClFeatures, IntelGetsSubgroupsOf16With4RowsEach) {
  DriverReport report = gpu_with({"cl_intel_required_subgroup_size", "cl_intel_subgroups"});
  report.subgroup_sizes = {8, 16, 32};
  report.has_packed_dot = true;
  const Adapter adapter = choose_features(report, {});
  EXPECT_EQ(adapter.info.features, "intel subgroups integer-dot");
  EXPECT_EQ(adapter.hardware.subgroup, 16);
  EXPECT_EQ(adapter.hardware.subgroup_rows, 4);
  EXPECT_EQ(choose_features(report, {.gpu_family = "adreno"}).hardware.subgroup, 1);
}

TEST(OpenClFeatures, AdrenoGetsSubgroupsOf64With16RowsEachIfItCanShuffle) {
  DriverReport report = gpu_with({"cl_qcom_reqd_sub_group_size", "cl_khr_fp16"});
  EXPECT_EQ(choose_features(report, {}).info.features, "adreno f16");
  report.extensions.insert("cl_khr_subgroup_shuffle");
  const Adapter adapter = choose_features(report, {});
  EXPECT_THAT(adapter.macros, IsSupersetOf({"USE_QUALCOMM_SIZE", "USE_KHR_SHUFFLE"}));
  EXPECT_EQ(adapter.hardware.subgroup, 64);
  EXPECT_EQ(adapter.hardware.subgroup_rows, 16);
}

TEST(OpenClFeatures, WhatIsMissingOrMisspeltIsNamed) {
  DriverReport report = gpu_with({});
  EXPECT_EQ(missing_requirement(report), "");
  EXPECT_NO_THROW(choose_features(report, {.gpu_features_off = {"coopmat"}}));
  EXPECT_THAT([&] { choose_features(report, {.gpu_family = "mali"}); },
              ThrowsMessage<Error>(HasSubstr("no family 'mali' (it has nvidia,")));
  report.version = 11;
  EXPECT_EQ(missing_requirement(report), "OpenCL 1.2");
}

class OpenClDevice : public test::WithDevice {
 protected:
  void SetUp() override {
    open("OpenCL0");  // First, so that the driver keeps its own cache elsewhere.
    setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  }

  // On a device that has built nothing yet.
  static std::string copied(const std::string& text) {
    const auto fresh = open_device("OpenCL0");
    const auto from = fresh->allocate(text.size(), Device::Reader::Device);
    const auto to = fresh->allocate(text.size(), Device::Reader::Device);
    fresh->write(*from, 0, std::as_bytes(std::span(text)));
    fresh->copy(*from, 0, *to, 0, text.size());
    std::string found(text.size(), '?');
    fresh->read(*to, 0, std::as_writable_bytes(std::span(found)));
    return found;
  }

  test::TempFolder cache;
};

TEST_F(OpenClDevice, AKernelIsBuiltOnceAndAgainIfItsFileIsDamaged) {
  namespace fs = std::filesystem;
  ASSERT_EQ(copied("abcd"), "abcd");
  const fs::path file = fs::directory_iterator(cache.path() / "gannet/kernels")->path();
  const fs::file_time_type long_ago = fs::last_write_time(file) - std::chrono::hours(1);
  fs::last_write_time(file, long_ago);
  EXPECT_EQ(copied("efgh"), "efgh");
  EXPECT_EQ(fs::last_write_time(file), long_ago);

  const size_t whole = fs::file_size(file);
  fs::resize_file(file, whole / 2);
  EXPECT_EQ(copied("ijkl"), "ijkl");
  EXPECT_GT(fs::file_size(file), whole / 2);
}

TEST_F(OpenClDevice, AFailedBuildShowsTheCompilersLog) {
  gpu::source_files()["broken.kernel"] = "\n\nint wrong() { return no_such_name; }\n";
  const gpu::Launch launch{{"broken", {{gpu::THREADS, 1}}}, gpu::CopyArguments{}, {1, 1, 1}};
  EXPECT_THAT([&] { dynamic_cast<gpu::GpuDevice&>(*device).enqueue(launch); },
              ThrowsMessage<Error>(AllOf(HasSubstr("kernel broken"), HasSubstr("no_such_name"))));
}

TEST_F(OpenClDevice, WritesArriveWhileLongerOnesPinMoreMemory) {
  test::Random random;
  std::vector<std::pair<std::vector<float>, std::unique_ptr<Buffer>>> written;
  for (const size_t count : {1, 1, 1000, 3, 70'000, 5'000'000}) {  // The last takes two sends.
    const auto& [values, buffer] = written.emplace_back(
        random.values(count, -1, 1), device->allocate(4 * count, Device::Reader::Device));
    device->write(*buffer, 0, std::as_bytes(std::span(values)));
  }
  for (const auto& [values, buffer] : written) {
    std::vector<float> found(values.size());
    device->read(*buffer, 0, std::as_writable_bytes(std::span(found)));
    EXPECT_TRUE(found == values) << values.size() << " floats";
  }
}

TEST_F(OpenClDevice, TooLargeABufferIsAnError) {
  EXPECT_THAT([&] { device->allocate(size_t(1) << 39, Device::Reader::Device); },
              ThrowsMessage<Error>(HasSubstr("could not allocate 524288 MiB")));
}

}  // namespace
}  // namespace gannet::opencl
