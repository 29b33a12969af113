#include "engine/placement/fit.h"

#include <gmock/gmock.h>

#include "kernels/devices.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// One CPU device stands for a GPU.
class Fitting : public testing::Test {
 protected:
  Fit place(const ModelFile& file, const FitOptions& options, const SessionOptions& session = {},
            int chosen = 1) {
    return fit(read_blueprint(file.file()), {{gpu.get(), cpu.get()}, chosen, 1}, session, options);
  }

  const std::unique_ptr<Device> gpu = open_device("CPU"), cpu = open_device("CPU");
  const ModelFile dense{TinyOptions{}};
};

TEST_F(Fitting, LayersLeaveOneByOneAsMemoryShrinks) {
  const Fit whole = place(dense, {});
  EXPECT_THAT(whole.placement.layers, Each(0));
  EXPECT_EQ(whole.context, 2048);
  EXPECT_EQ(whole.bytes[1], 0);
  EXPECT_THAT(place(dense, {.cap = whole.bytes[0]}).placement.layers, Each(0));

  const Fit less = place(dense, {.cap = whole.bytes[0] - 1});
  EXPECT_EQ(less.placement.layers[0], 1);
  EXPECT_THAT(std::span(less.placement.layers).subspan(1), Each(0));
  EXPECT_THAT(place(dense, {.cap = 0}).bytes, ElementsAre(0, whole.bytes[0]));
}

TEST_F(Fitting, ExpertsLeaveBeforeLayers) {
  const ModelFile file({.architecture = "qwen3moe"});
  const Fit less = place(file, {.cap = place(file, {}).bytes[0] - 1});
  EXPECT_THAT(less.placement.layers, Each(0));
  EXPECT_EQ(less.placement.expert_layers, 1);
}

TEST_F(Fitting, OnlyRoutedExpertsGoToTheCpu) {
  for (const std::string name : {"qwen35moe", "deepseek2", "gemma4_moe"}) {
    const ModelFile file({.architecture = name});
    const Blueprint model = read_blueprint(file.file());
    const std::vector<int> device_of_command =
        place(file, {.expert_layers = 99}).placement.device_of_commands(model.graph);
    for (const auto& [key, use] : matrix_uses(model.graph, device_of_command)) {
      if (use != Device::Use::Product) continue;
      const std::string_view tensor = model.matrices[key.first]->stored.source->name;
      if (tensor == "token_embd.weight") continue;
      EXPECT_EQ(key.second, tensor.ends_with("_exps.weight") ? 1 : 0) << name << " " << tensor;
    }
  }
}

TEST_F(Fitting, TheContextEndsWhereMemoryDoes) {
  const ModelFile file({.context = 1 << 20});
  const size_t cap = place(file, {}, {.context = 20480}).bytes[0];
  const Fit found = place(file, {.cap = cap});
  EXPECT_THAT(found.placement.layers, Each(0));
  EXPECT_EQ(found.context, 20480);
  EXPECT_EQ(place(file, {.cap = cap}, {.context = 20481}).placement.layers[0], 1);
}

TEST_F(Fitting, MoreSequencesMoveNoLayerAndTakeOnlyWhatIsSpare) {
  const ModelFile file({.architecture = "qwen35"});
  const size_t one = place(file, {}).bytes[0];
  const Fit roomy = place(file, {.sequences = 64});
  EXPECT_EQ(roomy.sequences, 64);
  EXPECT_EQ(roomy.room.pages, 64 * 8);
  EXPECT_EQ(place(file, {.cap = one, .sequences = 64}).sequences, 1);
  const Fit tight = place(file, {.cap = 2 * one, .sequences = 64});
  EXPECT_THAT(tight.placement.layers, Each(0));
  EXPECT_THAT(tight.sequences, AllOf(testing::Gt(1), testing::Lt(64)));
  EXPECT_LE(tight.bytes[0], 2 * one);
}

TEST_F(Fitting, AFullSessionTakesNoMoreThanWasPlanned) {
  for (const std::string name : {"qwen35", "gemma4_moe", "deepseek2"}) {
    const ModelFile file({.architecture = name, .context = 1024});
    const auto model = file.load(*gpu);
    Session session(*model, {});
    for (int turn = 0; turn < 2; ++turn) {
      session.evaluate(some_tokens(512));
      session.snapshot();
    }
    EXPECT_LE(model->info().weight_bytes + session.memory().total(), place(file, {}).bytes[0])
        << name;
  }
}

TEST_F(Fitting, LayersThatShareACacheStayTogether) {
  const ModelFile file({.architecture = "gemma4_small"});
  const int layers = read_blueprint(file.file()).info.layers;
  const Placement placement = place(file, {.shares = {layers - 1.0, 1}}, {}, 2).placement;
  EXPECT_THAT(placement.layers, Each(0));
  Placement wrong = placement;
  wrong.layers.back() = 1;
  EXPECT_THAT(
      [&] {
        Model(read_blueprint(file.file()), {gpu.get(), cpu.get()}, wrong);
      },
      testing::ThrowsMessage<Error>(HasSubstr("shares a cache")));
}

TEST_F(Fitting, WhatCannotFitSaysWhatItNeeds) {
  EXPECT_THAT(
      [&] { place(dense, {.gpu_layers = 99, .cap = 1 << 20}); },
      testing::ThrowsMessage<Error>(AllOf(HasSubstr("would need"), HasSubstr("may use 1."))));
}

}  // namespace
}  // namespace gannet::test
