#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "kernels/reference/blocks.h"
#include "kernels/reference/checked_device.h"
#include "tests/models/pinned.h"
#include "tests/models/variant.h"
#include "tests/support/file_forms.h"

namespace gannet::test {
namespace {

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

void add_temperature(TinyModel& model) {
  model.keys.set("deepseek2.attention.temperature_scale", 0.3f);
  model.keys.set("deepseek2.attention.temperature_length", 15u);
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
      {"deepseek2_temperature", "deepseek2", add_temperature},
  };
  for (const std::string& name : architectures) variants.push_back({name, name});
  for (const char* name :
       {"mistral3", "qwen2vl", "qwen3vl", "qwen3vlmoe", "qwen3next_early", "gemma3_27b"}) {
    variants.push_back({name, name});
  }
  if (const char* folder = std::getenv("GANNET_KEEP_MODELS")) {
    for (const Variant& v : variants) v.make().write(fmt::format("{}/{}.gguf", folder, v.name));
  }
  for (const Variant& variant : variants) {
    expect_pinned(variant.name, last_logits(variant.make(), pinned<Token>("tokens")));
  }
}

void add_cache_scales(TinyModel& model) {
  set_tensor("blk.0.attn_k.k_scale", {1, 1}, 2, 3)(model);
  set_tensor("blk.0.attn_v.v_scale", {1, 1}, 2, 3)(model);
}

void lose_draft_layer(TinyModel& model) {
  add_draft_layer(model);
  std::erase_if(model.tensors, [](const auto& each) { return each.first.starts_with("blk.3."); });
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
      {"joined qkv, with biases apart", "qwen2", [](TinyModel& m) { join_qkv(m, "weight"); }},
      {"joined biases alone", "qwen2", [](TinyModel& m) { join_qkv(m, "bias"); }},
      {"fused delta nets", "qwen35", fuse_delta_nets},
      {"draft layer", "qwen35", add_draft_layer},
      {"a draft layer that is counted and absent", "qwen35", lose_draft_layer},
      {"a draft layer's key alone", "qwen35", set_key("qwen35.nextn_predict_layers", 1u)},
      {"scales for an FP8 cache", "llama", add_cache_scales},
      {"a period", "gemma4_small", set_key("gemma4.attention.sliding_window_pattern", 2u)},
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

TEST(Loader, ReadsJoinedQkvInEveryFamily) {
  Random random;
  const std::vector<Token> tokens = some_tokens(9);
  for (const std::string& name : architectures) {
    if (name.starts_with("deepseek2")) continue;  // It has no K and V matrices.
    TinyModel model({.architecture = name});
    const std::vector<float> unbiased = last_logits(model, tokens);
    for (const auto& [tensor, matrix] : std::map(model.tensors)) {
      // Its last two layers share caches, and so have no use for K and V.
      if (name == "gemma4_small" && tensor >= "blk.2") continue;
      if (!std::regex_match(tensor, std::regex(R"(.*attn_[qkv]\.weight)"))) continue;
      model.set_values(tensor.substr(0, tensor.rfind('.')) + ".bias", {matrix.shape[1]},
                       random.values(matrix.shape[1], -1, 1));
    }
    const std::vector<float> expected = last_logits(model, tokens);
    const size_t tensors = model.tensors.size();
    fuse_qkv(model);
    EXPECT_LT(model.tensors.size(), tensors) << name;
    EXPECT_NE(expected, unbiased) << name;
    EXPECT_EQ(last_logits(model, tokens), expected) << name;
  }
}

TEST(Loader, ScalesEachF8Matrix) {
  for (const char* name : {"qwen3", "mixtral"}) {
    TinyModel model({.architecture = name, .format = Format::F8_E4M3});
    const std::vector<float> actual = last_logits(model, some_tokens(9));
    for (const auto& [tensor, stored] : std::map(model.tensors)) {
      if (stored.format != Format::F8_E4M3) continue;
      std::vector<float> values(stored.data.size()), scale(1);
      dequantize(stored.format, stored.data, values);
      const auto factor = model.tensors.extract(tensor.substr(0, tensor.rfind('.')) + ".scale");
      dequantize(Format::F32, factor.mapped().data, scale);
      for (float& value : values) value *= scale[0];
      model.set_values(tensor, stored.shape, values);
    }
    EXPECT_LE(relative_error(actual, last_logits(model, some_tokens(9))), 1e-5) << name;
  }
}

TEST(Loader, FindsGemmasLayerEmbeddingsInTheirOwnFile) {
  TinyModel model({.architecture = "gemma4_small"}), table = model;
  const std::vector<float> expected = last_logits(model, some_tokens(9));
  table.tensors.clear();
  table.tensors.insert(model.tensors.extract("per_layer_token_embd.weight"));
  const TempFolder folder;
  const gguf::File file(model.write(folder / "no-ple-g.gguf"));
  EXPECT_EQ(error_of([&] { read_blueprint(file); }),
            fmt::format("{}: tensor per_layer_token_embd.weight is in {}, which is missing",
                        file.name(), (folder / "ple-g.gguf").string()));
  table.write(folder / "ple-g.gguf");
  EXPECT_EQ(read_blueprint(file).info.parts.size(), 2);  // Saved state depends on both.
  const auto device = open_reference_device();
  EXPECT_EQ(logits_of(*load_model(file, *device), some_tokens(9),
                      {.key_cache = Format::F32, .value_cache = Format::F32}),
            expected);
  EXPECT_EQ(refusal(table),
            "this holds only a model's per-layer embeddings: give the no-ple- file beside it");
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
            "gannet does not run the mamba architecture, only llama, mistral3, smollm3, qwen2, "
            "qwen2vl, qwen3, qwen3moe, qwen3vl, qwen3vlmoe, qwen3next, qwen35, qwen35moe, lfm2, "
            "lfm2moe, lfm3, gemma3, gemma4, deepseek2, gpt-oss"),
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
      llama(set_key("general.type", "adapter"),
            "this is a LoRA adapter, not a model: give it with --lora"),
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
