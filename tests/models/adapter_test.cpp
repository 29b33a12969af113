#include <gmock/gmock.h>

#include "kernels/reference/checked_device.h"
#include "tests/models/pinned.h"
#include "tests/models/variant.h"
#include "tests/support/file_forms.h"
#include "tests/support/tiny_adapter.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;

class Adapter : public testing::Test {
 protected:
  void add(const TinyModel& adapter, float scale = 1) {
    choices.push_back({adapter.write(folder / fmt::format("{}.gguf", choices.size())), scale});
  }
  std::vector<float> logits(const TinyModel& model, std::span<const Token> tokens) const {
    const auto device = open_reference_device();
    const ModelFile file(model);
    const Model loaded(read_blueprint(file.file(), nullptr, choices), {device.get()}, {});
    return logits_of(loaded, tokens, {.key_cache = Format::F32, .value_cache = Format::F32});
  }
  std::string refusal_of(const TinyModel& adapter) {
    choices.clear();
    add(adapter);
    return error_of([&] { logits(TinyModel(), some_tokens(1)); });
  }

  TempFolder folder;
  std::vector<AdapterChoice> choices;
};

TEST_F(Adapter, GivesLlamaCppsLogits) {
  for (const std::string name : {"llama", "qwen3moe"}) {
    const TinyModel model({.architecture = name});
    const TinyModel adapter = tiny_adapter(model, name, name == "llama" ? "*" : "blk.*", 4);
    if (const char* kept = std::getenv("GANNET_KEEP_MODELS")) {
      model.write(fmt::format("{}/{}_adapted.gguf", kept, name));
      adapter.write(fmt::format("{}/{}_adapted.lora", kept, name));
    }
    choices.clear();
    add(adapter);
    expect_pinned(name + "_adapted", logits(model, pinned<Token>("tokens")));
  }
}

TEST_F(Adapter, SeveralGiveWhatMergingThemWould) {
  const std::vector<Token> tokens = some_tokens(9);
  for (const std::string name :
       {"llama", "qwen35moe", "qwen3next", "lfm3", "gptoss", "deepseek2"}) {
    const TinyModel model({.architecture = name});
    TinyModel merged = model;
    choices.clear();
    // A merged table would change a tied output too.
    const char* all = model.tensors.contains("output.weight") ? "*" : "blk.*";
    for (const auto& [pattern, rank, scale] : {std::tuple{all, 4, 0.5f}, {"*.attn_*", 30, -1.0f}}) {
      const TinyModel adapter =
          tiny_adapter(model, name == "gptoss" ? "gpt-oss" : name, pattern, rank, rank);
      add(adapter, scale);
      merge(merged, adapter, scale);
    }
    const std::vector<float> expected = last_logits(merged, tokens);
    EXPECT_LE(relative_error(logits(model, tokens), expected), 1e-4) << name;
    EXPECT_GE(relative_error(last_logits(model, tokens), expected), 1e-2) << name;
  }
}

TEST_F(Adapter, FindsItsMatricesInJoinedTensors) {
  TinyModel model({.architecture = "qwen35"});
  add(tiny_adapter(model, "qwen35", "blk.*", 4));
  const std::vector<float> expected = logits(model, some_tokens(9));
  fuse_delta_nets(model);
  fuse_qkv(model);
  EXPECT_EQ(logits(model, some_tokens(9)), expected);
}

TEST_F(Adapter, ItsScaleIsPartOfTheModelsFingerprint) {
  const ModelFile file({.architecture = "llama"});
  const auto fingerprint = [&] {
    return read_blueprint(file.file(), nullptr, choices).info.fingerprint();
  };
  std::set<uint64_t> seen{fingerprint()};
  add(tiny_adapter(TinyModel(), "llama", "*", 4));
  seen.insert(fingerprint());
  choices[0].scale = 2;
  seen.insert(fingerprint());
  EXPECT_EQ(seen.size(), 3);
}

TEST_F(Adapter, AWrongOneIsRefusedByName) {
  const std::string a = "blk.0.attn_q.weight.lora_a", b = "blk.0.attn_q.weight.lora_b";
  const std::pair<std::function<void(TinyModel&)>, std::string> cases[] = {
      {set_key("general.architecture", "qwen3"), "this adapter is for qwen3"},
      {set_key("general.type", "model"), "this is no LoRA adapter"},
      {set_key("adapter.lora.alpha", NAN), "key adapter.lora.alpha cannot be nan"},
      {set_key("adapter.alora.invocation_tokens", std::vector{1}),
       "this adapter starts at certain"},
      {[&](TinyModel& m) { m.tensors.erase(b); }, "it has half a pair for blk.0.attn_q.weight"},
      {set_tensor(a.c_str(), {64, 4}), "tensor " + a + " has the shape [64, 4, 1]"},
      {[&](TinyModel& m) {
         m.set_values(b, {4, 128}, std::vector(512, NAN));
       },
       "tensor " + b + " is damaged"},
      {set_tensor("blk.7.attn_q.weight.lora_a", {128, 4}),
       "tensor blk.7.attn_q.weight.lora_a adapts no"},
  };
  for (const auto& [change, cause] : cases) {
    TinyModel adapter = tiny_adapter(TinyModel(), "llama", "*", 4);
    change(adapter);
    EXPECT_THAT(refusal_of(adapter), HasSubstr("0.gguf: " + cause));
  }
}

}  // namespace
}  // namespace gannet::test
