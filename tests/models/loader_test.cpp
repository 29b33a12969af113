#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

struct Variant {
  std::string name;
  std::string architecture;
  std::function<void(TinyModel&)> change = [](TinyModel&) {};
  std::string error;

  TinyModel make() const {
    TinyModel model({.architecture = architecture});
    change(model);
    return model;
  }
};

template <typename T>
auto set_key(const char* key, T value) {
  return [=](TinyModel& model) { model.keys.set(key, value); };
}

auto set_tensor(const char* name, const std::vector<int64_t>& shape, float low = 1,
                float high = 1) {
  return [=](TinyModel& model) {
    model.set_values(name, shape, Random().values(shape[0] * shape[1], low, high));
  };
}

void rename(TinyModel& model, const std::string& from, const std::string& to) {
  model.tensors[to] = model.tensors.at(from);
  model.tensors.erase(from);
}

std::vector<float> last_logits(const TinyModel& model, std::span<const Token> tokens) {
  const auto device = open_reference_device();
  return logits_of(*ModelFile(model).load(*device), tokens,
                   {.key_cache = Format::F32, .value_cache = Format::F32});
}

// A line of what scripts/pin_logits.py wrote.
template <typename T>
std::vector<T> pinned(const std::string& name) {
  std::ifstream file("tests/models/logits.txt");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name + " ")) continue;
    std::istringstream numbers(line.substr(name.size()));
    return {std::istream_iterator<T>(numbers), {}};
  }
  return {};
}

void use_yarn(TinyModel& model) {
  model.keys.set("qwen3.rope.scaling.type", "yarn");
  model.keys.set("qwen3.rope.scaling.factor", 4.0f);
  model.keys.set("qwen3.rope.scaling.original_context_length", 512u);
}

void add_biases(TinyModel& model) {
  set_tensor("blk.0.attn_q.bias", {128, 1}, -1)(model);
  set_tensor("blk.0.attn_output.bias", {128, 1}, -1)(model);
  set_tensor("blk.1.ffn_gate.bias", {256, 1}, -1)(model);
  set_tensor("blk.1.ffn_down.bias", {128, 1}, -1)(model);
}

void add_scales(TinyModel& model) {
  set_tensor("blk.0.attn_k.scale", {1, 1}, 2, 3)(model);
  set_tensor("blk.0.attn_k.input_scale", {1, 1}, 2, 3)(model);
  for (const char* name : {"blk.1.ffn_gate_exps.scale", "blk.1.ffn_down_exps.scale"}) {
    set_tensor(name, {8, 1}, 0.5f, 3)(model);
  }
}

void as_deepseek_v2(TinyModel& model) {
  for (const char* key : {"gating_func", "weights_norm", "weights_scale"}) {
    model.keys.erase(fmt::format("deepseek2.expert_{}", key));
  }
  model.tensors.erase("blk.1.exp_probs_b.bias");
}

void as_deepseek_v3(TinyModel& model) {
  model.keys.set("deepseek2.expert_group_count", 4u);
  model.keys.set("deepseek2.expert_group_used_count", 2u);
  model.keys.set("deepseek2.rope.scaling.type", "yarn");
  model.keys.set("deepseek2.rope.scaling.factor", 4.0f);
  model.keys.set("deepseek2.rope.scaling.original_context_length", 512u);
  model.keys.set("deepseek2.rope.scaling.yarn_log_multiplier", 0.1f);
}

TEST(Reference, GivesLlamaCppsLogits) {
  std::vector<Variant> variants = {
      {"llama_rope_freqs", "llama", set_tensor("rope_freqs.weight", {16, 1}, 1, 8)},
      {"llama_linear", "llama", set_key("llama.rope.scaling.factor", 4.0f)},
      {"llama_biases", "llama", add_biases},
      {"qwen3_yarn", "qwen3", use_yarn},
      {"lfm2_window", "lfm2", set_key("lfm2.attention.sliding_window", 9u)},
      {"qwen3moe_scales", "qwen3moe", add_scales},
      {"deepseek2_v2", "deepseek2", as_deepseek_v2},
      {"deepseek2_v3", "deepseek2", as_deepseek_v3},
  };
  for (const std::string& name : architectures) variants.push_back({name, name});
  if (const char* folder = std::getenv("GANNET_KEEP_MODELS")) {
    for (const Variant& v : variants) v.make().write(fmt::format("{}/{}.gguf", folder, v.name));
  }
  for (const Variant& variant : variants) {
    const std::vector<float> expected = pinned<float>(variant.name);
    ASSERT_EQ(expected.size(), TinyModel::vocabulary_size) << variant.name;
    const std::vector<float> actual = last_logits(variant.make(), pinned<Token>("tokens"));
    float worst = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      worst = std::max(worst, std::abs(actual[i] - expected[i]));
    }
    EXPECT_LE(worst, 1e-3) << variant.name;
    RecordProperty(variant.name, fmt::format("{:.1e}", worst));
  }
}

void join_qkv(TinyModel& model) {
  TinyModel::Tensor joined{Format::F32, {128, 0}};
  for (const char* part : {"q", "k", "v"}) {
    const auto tensor = model.tensors.extract(fmt::format("blk.1.attn_{}.weight", part)).mapped();
    joined.shape[1] += tensor.shape[1];
    joined.data.insert(joined.data.end(), tensor.data.begin(), tensor.data.end());
  }
  model.tensors["blk.1.attn_qkv.weight"] = joined;
}

void add_draft_layer(TinyModel& model) {
  model.keys.set("qwen35.block_count", 4u);
  model.keys.set("qwen35.nextn_predict_layers", 1u);
  set_tensor("blk.3.nextn.enorm.weight", {128, 1})(model);
}

void as_ollamas_qwen35(TinyModel& model) {
  model.keys.set("qwen35.attention.head_count_kv", std::vector<uint32_t>{0, 2, 0});
  rename(model, "blk.0.ssm_dt.bias", "blk.0.ssm_dt");
  set_tensor("v.patch_embd.weight", {3, 3})(model);
  set_tensor("mtp.norm.weight", {128, 1})(model);
}

void as_ollamas_lfm2(TinyModel& model) {
  model.keys.set("lfm2.feed_forward_length", 384u);
  rename(model, "token_embd_norm.weight", "output_norm.weight");
}

TEST(Loader, ReadsEachSpellingOfAModelAlike) {
  const Variant variants[] = {
      {"joined qkv", "qwen3", join_qkv},
      {"joined qkv with gates", "qwen35", join_qkv},
      {"draft layer", "qwen35", add_draft_layer},
      {"Ollama", "qwen35", as_ollamas_qwen35},
      {"Ollama", "lfm2", as_ollamas_lfm2},
      {"Ollama", "gemma4_moe",
       [](TinyModel& m) {
         rename(m, "blk.0.ffn_down_exps.scale", "blk.0.ffn_gate_inp.per_expert_scale");
       }},
      {"a factor of 0", "llama", set_key("llama.rope.scaling.factor", 0.0f)},
      {"an untied copy", "qwen3",
       [](TinyModel& m) { m.tensors["output.weight"] = m.tensors["token_embd.weight"]; }},
  };
  const std::vector<Token> tokens = some_tokens(9);
  for (const Variant& variant : variants) {
    EXPECT_EQ(last_logits(variant.make(), tokens),
              last_logits(TinyModel({.architecture = variant.architecture}), tokens))
        << variant.name;
  }
}

void add_unknown_format(TinyModel& model) {
  model.tensors["blk.0.ffn_down.weight"] = {
      find_format("q8_K")->format, {256, 128}, std::vector<std::byte>(128 * 292)};
}

void narrow_to_48(TinyModel& model) {
  model.keys.set("llama.embedding_length", 48u);
  set_tensor("token_embd.weight", {48, 263})(model);
}

auto set_heads(uint32_t heads, uint32_t kv_heads) {
  return [=](TinyModel& model) {
    model.keys.set("llama.attention.head_count", heads);
    model.keys.set("llama.attention.head_count_kv", kv_heads);
    set_tensor("blk.0.attn_k.weight", {128, 128 / heads * kv_heads})(model);
    set_tensor("blk.0.attn_v.weight", {128, 128 / heads * kv_heads})(model);
  };
}

TEST(Loader, NamesTheFileAndTheFault) {
  const auto llama = [](std::function<void(TinyModel&)> change, const char* error) {
    return Variant{error, "llama", std::move(change), error};
  };
  const Variant variants[] = {
      llama(set_key("general.architecture", "mamba"),
            "gannet does not run the mamba architecture, only llama, qwen2, qwen3, qwen3moe, "
            "qwen35, qwen35moe, lfm2, lfm2moe, gemma4, deepseek2"),
      llama([](TinyModel& m) { m.keys.erase("llama.block_count"); },
            "key llama.block_count is missing"),
      llama(set_key("llama.block_count", "two"),
            "key llama.block_count should hold an integer, but its type is string"),
      llama(set_key("llama.block_count", 1u << 30), "tensor blk.2.attn_norm.weight is missing"),
      llama(set_key("llama.attention.head_count", 0u),
            "key llama.attention.head_count is 0, and should be from 1 to 1073741824"),
      llama(set_key("llama.attention.head_count_kv", std::vector{2}),
            "key llama.attention.head_count_kv has 1 values for 2 layers"),
      llama(set_key("llama.attention.layer_norm_rms_epsilon", NAN),
            "key llama.attention.layer_norm_rms_epsilon cannot be nan"),
      llama(set_key("general.type", "adapter"), "this is a LoRA adapter, not a model"),
      llama(set_key("general.architecture", "clip"),
            "this is a vision or audio projector, not a model"),
      llama(set_key("general.architecture", "eagle3"),
            "this is a head that drafts tokens for another model, not a model"),
      llama(set_key("general.architecture", "glm4moelite"),
            "this is Ollama's own form of GLM-4.7-Flash: use a file from llama.cpp's converter"),
      {"", "mixtral", set_key("llama.expert_used_count", 9u),
       "9 experts cannot be picked from 1 of 1 groups of 8"},
      {"", "mixtral", set_tensor("blk.0.ffn_gate.0.weight", {128, 64}),
       "each expert has tensors of its own, so the file is too old: convert the model again"},
      {"", "gemma4_small", set_key("gemma4.attention.shared_kv_layers", 3u),
       "layer 1 has no earlier one whose cache it could share"},
      {"", "deepseek2",
       [](TinyModel& m) { rename(m, "blk.0.attn_k_b.weight", "blk.0.attn_kv_b.weight"); },
       "attn_kv_b is not split for a latent cache: convert the model again with llama.cpp"},
      llama(set_key("llama.attention.causal", false), "this is an encoder, which writes no text"),
      llama(set_key("llama.rope.scaling.type", "longrope"),
            "gannet runs linear and yarn rope scaling, but not longrope"),
      llama(set_key("llama.rope.dimension_count", 34u),
            "34 values cannot be rotated in pairs in a head of 32"),
      llama(set_key("llama.rope.freq_base", 0.0f),
            "the rope settings give a frequency that is not finite"),
      llama(set_key("tokenizer.ggml.tokens", std::vector<std::string>(300)),
            "the tokenizer has 300 tokens, but the model only 263"),
      llama(set_tensor("blk.0.attn_k.weight", {128, 32}),
            "tensor blk.0.attn_k.weight has the shape [128, 32], not [128, 64]"),
      llama(set_tensor("blk.0.attn_norm.bias", {128, 1}),
            "tensor blk.0.attn_norm.bias is no part of a llama model that gannet knows"),
      llama(add_unknown_format,
            "tensor blk.0.ffn_down.weight is q8_K, a format that gannet does not run"),
      llama(narrow_to_48,
            "tensor token_embd.weight has rows of 48 values, and gannet needs a multiple of 32"),
      llama(set_heads(32, 2),
            "attention heads have 4 values, and gannet runs multiples of 8 up to 576"),
      llama(set_heads(4, 3), "query heads and KV heads: 4 is not a multiple of 3"),
  };
  const auto device = open_reference_device();
  for (const Variant& variant : variants) {
    const ModelFile model(variant.make());
    EXPECT_EQ(error_of([&] { model.load(*device); }), model.file().name() + ": " + variant.error);
  }
}

TEST(Loader, ReportsProgressAndSizes) {
  const ModelFile file({.architecture = "llama", .format = Format::Q8_0});
  const auto device = open_reference_device();
  std::vector<double> shares;
  const auto model =
      load_model(file.file(), *device, [&](double share) { shares.push_back(share); });
  ASSERT_GT(shares.size(), 10);
  EXPECT_TRUE(std::ranges::is_sorted(shares) && shares.front() < 0.2 && shares.back() == 1);

  const int64_t table = 128 * 263, layers = 2 * 128 * (128 + 64 + 64 + 128 + 3 * 256);
  const ModelInfo& info = model->info();
  EXPECT_EQ(info.parameters, 2 * table + layers + 5 * 128);
  EXPECT_EQ(info.bytes_per_token, (table + layers) / 32 * 34 + 5 * 128 * 4);
  EXPECT_EQ(info.flops_per_token, 2 * (table + layers));
  EXPECT_TRUE(info.quantized && !info.recurrent);
}

}  // namespace
}  // namespace gannet::test
