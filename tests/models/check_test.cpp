#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/cpu_device.h"
#include "kernels/operands.h"
#include "kernels/reference/definitions.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

using Bytes = reference::Rounding::Bytes;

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

// As in a trained model, a few channels are far larger than the rest, and the weights ignore them.
// They are more than any rounding spares.
TinyModel with_outliers(const std::string& norm_name, const std::vector<std::string>& readers) {
  TinyModel model({.format = Format::Q8_0});
  std::vector<float> norm(128, 1);
  std::fill_n(norm.begin(), 8, 200);
  model.set_values(norm_name, {128}, norm);
  for (const std::string& reader : readers) {
    std::vector<std::byte>& blocks = model.tensors[reader].data;
    for (size_t row = 0; row < blocks.size(); row += 4 * 34)
      std::fill_n(&blocks[row + 2], 8, std::byte{0});
  }
  return model;
}

// Makes the device round as a right one may, after `plant` has had its way with the commands.
void round_inputs(HookedDevice& device, const reference::Rounding& rounding,
                  const std::function<void(std::vector<Command>&)>& plant = {}) {
  const auto planned = std::make_shared<std::vector<Command>>();
  device.on_compile = [=](std::vector<Command>& commands) {
    *planned = commands;
    if (plant) plant(*planned);
  };
  device.on_run = [=](Plan&, const Step& step) {
    for (const Command& command : *planned) {
      const bool is_product = is_quantized(command) || rounding.bytes == Bytes::None;
      reference::run(command, step, is_product ? rounding : reference::Rounding{});
    }
    return true;
  };
}

bool passes(const ModelFile& file, Device& device,
            bool allow_rounding = CheckOptions().allow_rounding) {
  return std::ranges::all_of(file.check(device, {.allow_rounding = allow_rounding}),
                             &CheckPass::passed);
}

TEST(Check, ExcusesRoundingUnlessStrictAndNeverAWrongProduct) {
  const ModelFile file(with_outliers("output_norm.weight", {"output.weight"}));
  HookedDevice device;
  for (const auto bytes : {Bytes::ByRun, Bytes::AsPrompt}) {
    round_inputs(device, {bytes});
    EXPECT_TRUE(passes(file, device));
    EXPECT_FALSE(passes(file, device, false));

    round_inputs(device, {bytes}, [](std::vector<Command>& commands) {
      std::get<Linear>(commands.back()).norm.value().epsilon = 0.3f;
    });
    EXPECT_THAT(file.check(device)[0].first_failure.value_or(CommandError{}).command,
                testing::StartsWith("linear q8_0 263x128"));
  }
}

// The outliers are in a layer, since only there does a prompt's product have many rows.
TEST(Check, KnowsHowEachInstructionSetRoundsOutliers) {
  const ModelFile file(
      with_outliers("blk.0.ffn_norm.weight", {"blk.0.ffn_gate.weight", "blk.0.ffn_up.weight"}));
  for (const CpuIsa& isa : cpu_isas()) {
    if (!isa.usable) continue;
    EXPECT_TRUE(passes(file, *open_cpu_device({.cpu_isa = isa.name}))) << isa.name;
  }
}

// Each row of the gate is a large pair of weights that cancel, since their inputs are equal.
TEST(Check, ExcusesTheRoundingOfFloatsInSumsThatCancel) {
  TinyModel model({.architecture = "qwen35"});
  model.set_values("blk.0.attn_norm.weight", {128}, std::vector<float>(128, 1));
  std::vector<float> table = Random().values(128 * 263, -1, 1),
                     gate = Random().values(128 * 4, -0.01f, 0.01f);
  for (size_t row = 0; row < table.size(); row += 128) table[row] = table[row + 1];
  for (size_t row = 0; row < gate.size(); row += 128) gate[row + 1] = -(gate[row] = 1);
  model.set_values("token_embd.weight", {128, 263}, table);
  model.set_values("blk.0.ssm_beta.weight", {128, 4}, gate);
  const ModelFile file(model);
  HookedDevice device;
  round_inputs(device, {.seed = 1000});
  EXPECT_TRUE(passes(file, device));
  EXPECT_FALSE(passes(file, device, false));
}

// The router's rows are equal in pairs, so the last of a token's three experts always ties.
TEST(Check, ExcusesTheLogitsWhereRoundingTipsATieOfExperts) {
  TinyModel model({.architecture = "mixtral"});
  std::vector<float> router = Random().values(128 * 8, -0.15f, 0.15f);
  for (size_t row = 0; row < router.size(); row += 256)
    std::copy_n(&router[row], 128, &router[row + 128]);
  model.set_values("blk.1.ffn_gate_inp.weight", {128, 8}, router);
  const ModelFile file(model);
  HookedDevice device;
  round_inputs(device, {.seed = 1000});
  EXPECT_TRUE(passes(file, device));
  const std::vector<CheckPass> strict = file.check(device, {.allow_rounding = false});
  EXPECT_GT(std::max(strict[0].logit_error, strict[1].logit_error), 1e-2);

  round_inputs(device, {.seed = 1000}, [](std::vector<Command>& commands) {
    for (Command& command : commands) {
      if (auto* route = std::get_if<Route>(&command)) route->routing.factor = 1.01f;
    }
  });
  EXPECT_EQ(file.check(device)[0].first_failure.value_or(CommandError{}).command, "route 3 of 8");
}

TEST(Check, JudgesLogitsOnlyInFloat) {
  HookedDevice device;
  EXPECT_EQ(ModelFile({.format = Format::BF16}).check(device)[0].logit_limit, 1e-2);
  EXPECT_FALSE(ModelFile({.format = Format::Q8_0}).check(device)[0].logit_limit);
  EXPECT_FALSE((CheckPass{.logit_error = 0.011, .logit_limit = 1e-2}.passed()));
}

}  // namespace
}  // namespace gannet::test
