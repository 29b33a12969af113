// A model gives the same logits wherever its parts are.
#include <gmock/gmock.h>

#include "engine/graph/planner.h"
#include "engine/placement/fit.h"
#include "kernels/devices.h"
#include "kernels/reference/checked_device.h"
#include "tests/support/conversation.h"
#include "tests/support/devices.h"

namespace gannet::test {
namespace {

Model split(const ModelFile& file, const DeviceChoice& choice, const FitOptions& options) {
  Blueprint blueprint = read_blueprint(file.file());
  const Placement placement = fit(blueprint, choice, {}, options).placement;
  return {std::move(blueprint), choice.devices, placement};
}

class OnCpus : public testing::TestWithParam<std::string> {
 protected:
  const ModelFile file{{.architecture = GetParam(), .format = Format::Q4_0}};
  const std::unique_ptr<Device> a = open_device("CPU", {.threads = 1}),
                                b = open_device("CPU", {.threads = 1}),
                                c = open_device("CPU", {.threads = 1});
};

TEST_P(OnCpus, EveryPlacementGivesTheSameLogits) {
  const std::vector<float> expected = converse(*file.load(*a));
  const auto expect_same = [&](int chosen, const FitOptions& options) {
    const Model model = split(file, {{a.get(), b.get(), c.get()}, chosen, 2}, options);
    EXPECT_EQ(converse(model), expected) << chosen;
  };
  expect_same(1, {.gpu_layers = 2});
  expect_same(2, {.expert_layers = 99});
  expect_same(3, {});
}

INSTANTIATE_TEST_SUITE_P(Each, OnCpus, testing::ValuesIn(architectures),
                         [](const auto& each) { return each.param; });

TEST(Stages, OnlyTheResidualStreamAndTheExpertsOperandsCross) {
  const auto a = open_device("Reference"), b = open_device("Reference");
  const ModelFile file({.architecture = "qwen3moe"});
  const auto mail = [&](const FitOptions& options) {
    const Model model = split(file, {{a.get(), b.get()}, 1, 1}, options);
    const std::span<const Command> commands = model.stages().commands();
    const StepLayout schedule({commands.begin(), commands.end()}, model.stages(), model.devices(),
                              {});
    std::vector<size_t> floats;
    for (const StepLayout::Stage& stage : schedule.stages())
      floats.push_back(stage.mail_bytes / sizeof(float));
    return floats;
  };
  constexpr size_t width = 128, route = 4 + 4, logits = 264;
  EXPECT_THAT(mail({.gpu_layers = 2}), testing::ElementsAre(width, logits));
  EXPECT_THAT(mail({.expert_layers = 1}),
              testing::ElementsAre(width, width + route, width, logits));
}

class OnGpus : public WithDevice, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    open("OpenCL0");
    opencl = std::move(device);
    open("Vulkan0");
    if (!opencl) GTEST_SKIP();
  }

  void expect_same(const DeviceChoice& choice, const FitOptions& options) {
    const ModelFile file({.architecture = GetParam(), .format = Format::F16});
    const std::vector<float> expected = logits_of(*file.load(*cpu), some_tokens(280), {}, 5);
    EXPECT_LE(relative_error(converse(split(file, choice, options)), expected), 1e-2);
  }

  const std::unique_ptr<Device> cpu = open_device("CPU");
  std::unique_ptr<Device> opencl;
};

TEST_P(OnGpus, CpuAndVulkan) { expect_same({{device.get(), cpu.get()}, 1, 1}, {.gpu_layers = 2}); }

TEST_P(OnGpus, VulkanAndOpenCl) {
  expect_same({{device.get(), opencl.get(), cpu.get()}, 2, 2}, {});
}

class WithExperts : public OnGpus {};

TEST_P(WithExperts, OnTheCpu) {
  expect_same({{device.get(), cpu.get()}, 1, 1}, {.expert_layers = 99});
}

INSTANTIATE_TEST_SUITE_P(Each, OnGpus, testing::Values("qwen3", "qwen35", "qwen3moe"),
                         [](const auto& each) { return each.param; });
INSTANTIATE_TEST_SUITE_P(Each, WithExperts, testing::Values("qwen3moe", "lfm2moe"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace gannet::test
