// Whole tiny models on every device.
#include <gtest/gtest.h>

#include "kernels/reference/checked_device.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/conversation.h"
#include "tests/support/devices.h"

namespace gannet::test {
namespace {

constexpr double float_logit_limit = 1e-2;

DeviceTest passes_check(const std::string& name, const TinyOptions& model,
                        const CheckOptions& options = {}) {
  return {"check_" + name, [=](Device& device) {
            for (const CheckPass& pass : ModelFile(model).check(device, options)) {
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

std::vector<DeviceTest> suite() {
  std::vector<DeviceTest> tests;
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
