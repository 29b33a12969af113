// No driver at hand takes NVIDIA's or Qualcomm's variant of the dialect, so clang judges them.
#include <gmock/gmock.h>

#include "kernels/gpu/program_text.h"
#include "kernels/opencl/adapter.h"
#include "tests/support/absent_gpu.h"
#include "tests/support/loaded_model.h"

namespace gannet::opencl {
namespace {

DriverReport large_gpu() {
  DriverReport report{{.compute_units = 96,
                       .max_threads = 1024,
                       .shared_bytes = 48 << 10,
                       .memory_bytes = 1 << 30,
                       .largest_buffer = 1 << 30}};
  report.version = 30;
  return report;
}

// Returns the kernels' names.
std::vector<std::string> expect_kernels_to_compile(const Adapter& adapter, std::string_view flags) {
  test::AbsentGpu device(adapter.info, adapter.hardware);
  for (const char* architecture : {"qwen35moe", "deepseek2"}) {
    const test::ModelFile file({.architecture = architecture, .format = Format::Q4_K});
    const auto model = file.load(device);
    for (const int tokens : {1, 4, 40}) test::logits_of(*model, test::some_tokens(tokens));
  }
  const test::TempFolder folder;
  std::vector<std::string> names;
  for (const auto& [name, launch] : device.kernels) {
    const auto path = test::write_file(
        folder / "kernel.cl",
        gpu::program_text(launch, adapter.hardware.subgroup, adapter.macros, "prelude.cl"));
    const std::string command =
        fmt::format("clang {} {} -o /dev/null '{}'", flags, adapter.build_options, path.string());
    EXPECT_EQ(std::system(command.c_str()), 0) << name;
    names.push_back(name);
  }
  return names;
}

class AbsentGpus : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v clang") != 0) GTEST_SKIP() << "clang is not installed";
  }
};

TEST_F(AbsentGpus, NvidiasKernelsCompileToPtx) {
  DriverReport report = large_gpu();
  report.extensions = {"cl_nv_device_attribute_query"};
  report.nvidia_capability = 86;
  EXPECT_THAT(expect_kernels_to_compile(choose_features(report, {}),
                                        "-target nvptx64-nvidia-nvcl -march=sm_86 -O0 -S"),
              testing::IsSupersetOf({"gemm.matrices", "flash.matrices", "gemv.integer_dot",
                                     "multi_gemv.integer_dot"}));
}

TEST_F(AbsentGpus, AdrenosKernelsParse) {
  DriverReport report = large_gpu();
  report.extensions = {"cl_qcom_reqd_sub_group_size", "cl_khr_subgroup_shuffle", "cl_khr_fp16"};
  EXPECT_THAT(
      expect_kernels_to_compile(choose_features(report, {}), "-target spir64 -fsyntax-only"),
      testing::IsSupersetOf({"gemm", "flash", "gemv", "multi_gemv"}));
}

}  // namespace
}  // namespace gannet::opencl
