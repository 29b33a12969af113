#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/operands.h"
#include "kernels/reference/definitions.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

// Makes the device's attention kernel wrong, in steps of one size alone.
void plant_wrong_scale(HookedDevice& device, int tokens, float factor) {
  device.on_compile = [=](std::vector<Command>& commands) {
    for (Command& command : commands) {
      auto* attention = std::get_if<Attention>(&command);
      if (attention != nullptr && attention->output.rows == tokens) attention->scale *= factor;
    }
  };
}

TEST(Check, CatchesAWrongKernelAndBlamesNoOther) {
  Tiny tiny("qwen35");
  for (const int tokens : {40, 1}) {
    plant_wrong_scale(tiny.device, tokens, 1.02f);
    const std::vector<CheckPass> passes = tiny.file.check(tiny.device);
    ASSERT_EQ(passes.size(), 2);
    const CheckPass& wrong = passes[tokens == 1 ? 1 : 0];
    EXPECT_FALSE(wrong.passed());
    EXPECT_TRUE(passes[tokens == 1 ? 0 : 1].passed());
    const CommandError blamed = wrong.first_failure.value_or(CommandError{});
    EXPECT_EQ(blamed.command, "attention f16/f16 4/2x64 +norm +rope +gate");
    EXPECT_EQ(blamed.index, 7);
    EXPECT_EQ(std::ranges::count_if(wrong.worst, [](const auto& c) { return c.error > 0; }), 1);
    EXPECT_GT(wrong.logit_error, 0);
  }
}

TEST(Check, NamesTheKernelBehindLogitsThatAreNotFinite) {
  Tiny tiny("llama");
  plant_wrong_scale(tiny.device, 40, NAN);
  const CheckPass pass = tiny.file.check(tiny.device).front();
  EXPECT_EQ(pass.first_failure.value_or(CommandError{}).index, 2);
  EXPECT_EQ(pass.logit_error, INFINITY);
}

// As in a trained model, one channel is far larger than the rest, and the weights ignore it.
TinyModel with_an_outlier() {
  TinyModel model({.format = Format::Q8_0});
  std::vector<float> norm(128, 1);
  norm[0] = 200;
  model.set_values("output_norm.weight", {128}, norm);
  std::vector<std::byte>& blocks = model.tensors["output.weight"].data;
  for (size_t row = 0; row < blocks.size(); row += 4 * 34) blocks[row + 2] = std::byte{0};
  return model;
}

TEST(Check, ExcusesRoundingOnlyIfAskedAndNeverAWrongProduct) {
  const ModelFile file(with_an_outlier());
  HookedDevice device;
  std::vector<Command> planned;
  device.on_compile = [&](std::vector<Command>& commands) { planned = commands; };
  device.on_run = [&](Plan&, const Step& step) {
    for (const Command& command : planned) reference::run(command, step, 32);
    return true;
  };
  EXPECT_FALSE(file.check(device)[0].passed());
  EXPECT_TRUE(file.check(device, {.allow_rounding = true})[0].passed());

  device.on_compile = [&](std::vector<Command>& commands) {
    planned = commands;
    std::get<Linear>(planned.back()).norm.value().epsilon = 0.3f;
  };
  EXPECT_FALSE(file.check(device, {.allow_rounding = true})[0].passed());
}

TEST(Check, JudgesLogitsOnlyInFloat) {
  HookedDevice device;
  EXPECT_EQ(ModelFile({.format = Format::BF16}).check(device)[0].logit_limit, 1e-2);
  EXPECT_FALSE(ModelFile({.format = Format::Q8_0}).check(device)[0].logit_limit);
  EXPECT_FALSE((CheckPass{.logit_error = 0.011, .logit_limit = 1e-2}.passed()));
}

}  // namespace
}  // namespace gannet::test
