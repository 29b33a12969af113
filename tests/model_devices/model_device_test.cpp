// Whole tiny models on every device.
#include <gtest/gtest.h>

#include "engine/execution/calibration.h"
#include "engine/tuning/measures.h"
#include "engine/tuning/sample.h"
#include "kernels/gpu/lowering.h"
#include "kernels/operands.h"
#include "kernels/reference/checked_device.h"
#include "kernels/reference/reference_device.h"
#include "tests/model_devices/drafts.h"
#include "tests/support/conversation.h"
#include "tests/support/devices.h"
#include "tests/support/file_forms.h"
#include "tests/support/tiny_adapter.h"

namespace gannet::test {
namespace {

constexpr double float_logit_limit = 1e-2;

using Change = std::function<void(TinyModel&)>;

ModelFile changed(const TinyOptions& options, const Change& change) {
  TinyModel model(options);
  if (change) change(model);
  return ModelFile(model);
}

DeviceTest passes_check(const std::string& name, const TinyOptions& model,
                        CheckOptions options = {}, const Change& change = {}) {
  // Random weights meet the fixed limits, but for a delta net's gates: each is four sums, which are
  // now and then all near zero.
  options.allow_rounding = model.architecture == "qwen35" && info(model.format).quantized();
  return {"check_" + name, [=](Device& device) {
            for (const CheckPass& pass : changed(model, change).check(device, options)) {
              const CommandError first = pass.first_failure.value_or(CommandError{});
              EXPECT_GT(pass.compared, 10);
              EXPECT_TRUE(pass.passed()) << pass.name << ": " << first.command << " " << first.error
                                         << ", logits " << pass.logit_error;
            }
          }};
}

void holds_a_conversation(Device& device, const std::string& architecture) {
  const ModelFile file({.architecture = architecture, .format = Format::F16});
  const auto reference = open_reference_device();
  const std::vector<float> expected = logits_of(*file.load(*reference), some_tokens(280), {}, 5);
  EXPECT_LE(relative_error(converse(*file.load(device)), expected), float_logit_limit);
}

// The logits are the plain file's bit for bit, and come from the same kernels.
DeviceTest runs_as_plain(const std::string& name, const TinyOptions& model, const Change& change) {
  return {"form_" + name, [=](Device& device) {
            const auto run = [&](const ModelFile& file) {
              const auto loaded = file.load(device);
              std::vector<std::string> commands;
              for (const Command& c : loaded->graph().commands()) commands.push_back(describe(c));
              Session session(*loaded, {});
              const std::vector<float> batch = finish(session, some_tokens(40), 12);
              return std::tuple(batch, finish(session, some_tokens(41)), commands);
            };
            EXPECT_EQ(run(changed(model, change)), run(ModelFile(model)));
          }};
}

void runs_an_adapter(Device& device) {
  const TinyModel model({"qwen3moe", Format::Q4_0});
  const ModelFile file(model), adapter(tiny_adapter(model, "qwen3moe", "*", 4));
  const AdapterChoice choice{adapter.file().name()};
  const auto load = [&](Device& on) {
    return std::make_unique<Model>(read_blueprint(file.file(), nullptr, {&choice, 1}),
                                   std::vector{&on}, Placement{});
  };
  for (const CheckPass& pass : check_device(load, device, {.allow_rounding = false})) {
    EXPECT_TRUE(pass.passed()) << pass.name;
  }
}

void calibrates_as_the_reference(Device& device) {
  const ModelFile file({"qwen3moe", Format::F16});
  const auto importance_on = [&](Device& on) {
    const auto model = file.load(on);
    Calibration calibration(*model, {});
    calibration.read(some_tokens(40));
    return calibration.result().mean_squares;
  };
  const auto expected = importance_on(*open_reference_device()), found = importance_on(device);
  ASSERT_EQ(found.size(), expected.size());
  for (const auto& [name, means] : expected) {
    // Experts that nearly tie may change places.
    EXPECT_LE(relative_error(found.at(name), means), name.ends_with("exps.weight") ? 0.2 : 2e-2)
        << name;
  }
}

void as_todays_qwen35(TinyModel& model) {
  add_draft_layer(model);
  fuse_delta_nets(model);
  fuse_qkv(model);
}

void add_temperature(TinyModel& model) {
  model.keys.set("deepseek2.attention.temperature_scale", 0.3f);
  model.keys.set("deepseek2.attention.temperature_length", 7u);
}

void proves_itself(Device& device) {
  const ModelFile file({.architecture = "qwen35moe", .format = Format::Q4_K});
  const Blueprint blueprint = read_blueprint(file.file());
  EXPECT_EQ(find_wrong_command({blueprint.graph}, device), std::nullopt);
}

// A plan for two million positions, on one core.
void cuts_deep_attention(Device& device) {
  const Blueprint sample = sample_blueprint(512);
  const Subject subject{sample.graph};
  std::vector<Command> commands = subject.commands_for(device);
  std::erase_if(commands, [](const Command& c) { return !std::holds_alternative<Attention>(c); });
  device.tune({.cores = 1});
  const Trial::Shape shape{.rows = 70, .pages = 8192};
  const Specimen plain(subject, commands, device, Specimen::Size::Small);
  const gpu::Program program = gpu::Lowering::lower(
      Trial(plain, shape).commands(), {.segment_rows = shape.rows, .pages = shape.pages},
      dynamic_cast<gpu::GpuDevice&>(device));
  EXPECT_GE(program.submissions().size(), 3);

  std::vector<double> errors;
  const auto checked = open_checked_device(device, [&](const Comparison& c) {
    errors.push_back(relative_error(c.actual, c.expected) / c.limit);
  });
  const Specimen specimen(subject, commands, *checked, Specimen::Size::Small);
  Trial trial(specimen, shape);
  trial.compile();
  trial.run();
  ASSERT_EQ(errors.size(), 1);
  EXPECT_LE(errors[0], 1);
}

std::vector<DeviceTest> suite() {
  std::vector<DeviceTest> tests{
      runs_as_plain("qwen35_q4_0", {"qwen35", Format::Q4_0}, as_todays_qwen35),
      runs_as_plain("qwen2_f16", {"qwen2", Format::F16}, fuse_qkv),
      passes_check("qwen3_f8", {"qwen3", Format::F8_E4M3}),
      passes_check("temperature", {"deepseek2", Format::F16}, {}, add_temperature),
      passes_check("folded", {"qwen35"}, {}, [](TinyModel& m) { fold(m, {.value_heads = 4}); }),
      {"check_adapter", runs_an_adapter},
      {"proof", proves_itself, true},
      {"deep_attention", cuts_deep_attention, true},
      {"calibration", calibrates_as_the_reference},
  };
  add_speculation_tests(tests);
  for (const std::string& name : plain_architectures) {
    tests.push_back(passes_check(name + "_f16", {name, Format::F16}));
    tests.push_back(passes_check(name + "_q4_0", {name, Format::Q4_0}));
    tests.push_back(passes_check(name + "_q4_K", {name, Format::Q4_K}));
  }
  for (const std::string& name : other_architectures) {
    tests.push_back(passes_check(name + "_f16", {name, Format::F16}));
  }
  for (const std::string name : {"gemma4_moe", "deepseek2"}) {
    tests.push_back(passes_check(name + "_q3_K", {name, Format::Q3_K}));
  }
  for (const std::string name : {"qwen2", "qwen35", "lfm2"}) {
    tests.push_back(
        passes_check(name + "_unfused", {name, Format::F16}, {.session = {.fuse = false}}));
    tests.push_back({"conversation_" + name, [=](Device& d) { holds_a_conversation(d, name); }});
  }
  tests.push_back(
      passes_check("quantized_cache", {"qwen3", Format::Q8_0},
                   {.session = {.key_cache = Format::Q8_0, .value_cache = Format::Q4_0}}));
  return tests;
}

}  // namespace
}  // namespace gannet::test

int main(int argc, char** argv) {
  return gannet::test::run_on_every_device(argc, argv, gannet::test::suite());
}
