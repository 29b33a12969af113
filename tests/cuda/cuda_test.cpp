// What can be known of the CUDA back end without a GPU.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "kernels/base/error.h"
#include "kernels/cuda/modules.h"
#include "kernels/formats/codebooks.h"
#include "kernels/gpu/lowering.h"
#include "kernels/gpu/program_text.h"
#include "tests/support/absent_gpu.h"
#include "tests/support/devices.h"
#include "tests/support/loaded_model.h"

namespace gannet::cuda {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

Adapter adapter_of(int capability, const DeviceOptions& options = {}) {
  return choose_features({{.compute_units = 132,
                           .max_threads = 1024,
                           .shared_bytes = (capability == 90   ? 227
                                            : capability == 75 ? 64
                                                               : 99)
                                           << 10,
                           .memory_bytes = 1 << 30,
                           .largest_buffer = 1 << 30},
                          capability},
                         options);
}

// The commands that the tiny models below lack.
void plan_rare_commands(Device& device) {
  const auto buffer = device.allocate(4096 * sizeof(float), Device::Reader::Device);
  const View row{buffer.get(), 0, 1, 4096, 4096};
  const std::vector<Command> commands = {Hadamard{row, {buffer.get()}, 1024, false, row},
                                         Temperature{row, 0.1F, 7, row}, Shortlist{row, row},
                                         Concat{row, row, 1, row}, Add{row, row, row}};
  device.compile(commands, {});
  const Command deep = Attention{row, row, row, {buffer.get(), buffer.get()}, 128, 1, 0, row};
  device.compile({&deep, 1}, {.pages = 64});
}

// Returns the kernels' names, without their variants.
std::set<std::string> expect_kernels_to_compile(const Adapter& adapter) {
  test::AbsentGpu device(adapter.info, adapter.hardware);
  for (const char* architecture : {"qwen35moe", "deepseek2"}) {
    const test::ModelFile file({.architecture = architecture, .format = Format::Q4_K});
    const auto model = file.load(device);
    for (const int tokens : {1, 4, 40}) test::logits_of(*model, test::some_tokens(tokens));
  }
  plan_rare_commands(device);
  std::set<std::string> names;
  for (const auto& [name, launch] : device.kernels) {
    EXPECT_NO_THROW(compile({&launch, 1}, adapter.target)) << name;
    names.insert(name.substr(0, name.find('.')));
  }
  return names;
}

class CudaCompiler : public testing::Test {
 protected:
  void SetUp() override try { compiler_version(); } catch (const Error& reason) {
    if (test::is_set("GANNET_REQUIRE_CUDA_COMPILER")) FAIL() << reason.what();
    GTEST_SKIP() << reason.what();
  }
};

TEST_F(CudaCompiler, EveryKernelBuildsForHopperOrTuring) {
  std::set<std::string> built = expect_kernels_to_compile(adapter_of(90));
  built.merge(expect_kernels_to_compile(adapter_of(75)));
  for (const auto& [file, text] : gpu::source_files()) {
    if (!file.ends_with(".kernel")) continue;
    EXPECT_THAT(built, testing::Contains(file.substr(0, file.find('.'))));
  }
}

TEST_F(CudaCompiler, KernelsBuildWithoutMatrixUnits) {
  EXPECT_THAT(expect_kernels_to_compile(adapter_of(120, {.gpu_features_off = {"mma"}})),
              IsSupersetOf({"gemm", "flash", "multi_gemv"}));
}

TEST_F(CudaCompiler, FeaturesFollowTheCapabilityAndTheOptions) {
  const auto features = [](int capability, const DeviceOptions& options = {}) {
    return adapter_of(capability, options).info.features;
  };
  EXPECT_EQ(features(90),
            "nvidia graphs dependent-launch integer-dot mma clusters bulk-copy wgmma");
  EXPECT_EQ(features(120), "nvidia graphs dependent-launch integer-dot mma clusters bulk-copy");
  EXPECT_EQ(features(89), "nvidia graphs integer-dot mma");
  EXPECT_EQ(features(90, {.gpu_family = "turing"}), features(75));
  EXPECT_EQ(features(90, {.gpu_features_off = {"mma", "graphs", "coopmat"}}),
            "nvidia dependent-launch integer-dot clusters");
  EXPECT_TRUE(adapter_of(86).target.is_the_gpus_own);
  EXPECT_FALSE(adapter_of(990).target.is_the_gpus_own);  // Later than the compiler knows.
}

TEST_F(CudaCompiler, ProductsInTwoFormatsShareOneKernel) {
  const Adapter adapter = adapter_of(90);
  test::AbsentGpu device(adapter.info, adapter.hardware);
  test::Random random;
  const auto buffer = device.allocate(16, Device::Reader::Device);
  std::vector<std::unique_ptr<Weight>> weights;
  Linear linear{.input = {buffer.get(), 0, 1, 512, 512}};
  for (const Format format : {Format::Q4_K, Format::IQ4_XS, Format::F32}) {
    weights.push_back(device.upload(random.matrix(format, 64, 512), Device::Use::Product));
    linear.products.push_back({weights.back().get(), {buffer.get(), 0, 1, 64, 64}});
  }
  const Command command = linear;
  const auto dispatches = dispatches_of(gpu::Lowering::lower({&command, 1}, {}, device).launches);
  ASSERT_THAT(dispatches, ElementsAre(testing::SizeIs(2), testing::SizeIs(1)));
  EXPECT_EQ(dispatches[0][1].kernel.constants.at(gpu::FIRST_GROUP), dispatches[0][0].grid[1]);
  EXPECT_NO_THROW(compile(dispatches[0], adapter.target));
}

// A GeForce has under half of an H100's shared memory. PTX shows how much a kernel takes.
TEST_F(CudaCompiler, TheLargestRingsFitAGeForce) {
  const Adapter adapter = adapter_of(120);
  test::AbsentGpu device(adapter.info, adapter.hardware);
  const auto buffer = device.allocate(16, Device::Reader::Device);
  for (const Format format : {Format::Q8_0, Format::IQ4_XS}) {
    const auto weight = device.upload({format, 200'000, 4096}, Device::Use::Product);
    const View input{buffer.get(), 0, 8, 4096, 4096}, output{buffer.get(), 0, 8, 200'000, 200'000};
    const Command command = Linear{input, {{weight.get(), output}}};
    const std::string ptx =
        compile(gpu::Lowering::lower({&command, 1}, {}, device).launches, {120, false});
    constexpr std::string_view before = " shared_bytes[";
    const int bytes = std::stoi(ptx.substr(ptx.find(before) + before.size(), 9));
    EXPECT_THAT(bytes, testing::AllOf(testing::Gt(64 << 10), testing::Le(99 << 10)));
  }
}

// No device in CI picks these levels from registers.
TEST(CudaSource, TheLevelsInRegistersAreTheCodebooks) {
  for (const auto* levels : {iq4_levels, fp4_levels}) {
    std::array<uint32_t, 4> words{};
    std::memcpy(words.data(), levels, sizeof words);
    EXPECT_THAT(gpu::source_files().at("decode.inc"),
                testing::HasSubstr(fmt::format("(0x{:08X}u)", fmt::join(words, "u, 0x"))));
  }
}

}  // namespace
}  // namespace gannet::cuda
