// A key that may change the arithmetic is obeyed, or refused by name.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/reference/checked_device.h"
#include "tests/models/variant.h"
#include "tests/support/file_forms.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::vector<Token> tokens = some_tokens(20);

template <typename T>
TinyModel with_key(TinyModel model, const std::string& key, const T& value) {
  model.keys.set(key, value);
  return model;
}

template <typename Op>
std::vector<Op> commands_of(const Blueprint& blueprint) {
  std::vector<Op> found;
  for (const Command& command : blueprint.graph.commands()) {
    if (const auto* op = std::get_if<Op>(&command)) found.push_back(*op);
  }
  return found;
}

TEST(Keys, OneThatIsNotObeyedIsRefusedByName) {
  const TinyModel plain({.architecture = "qwen35"});
  for (const std::string key :
       {"qwen35.embedding_scale", "qwen35.residual_scale", "qwen35.logit_scale",
        "qwen35.final_logit_softcapping", "qwen35.attn_logit_softcapping",
        "qwen35.swiglu_clamp_exp", "qwen35.attention.clamp_kqv", "qwen35.attention.max_alibi_bias",
        "qwen35.attention.temperature_scale", "qwen35.attention.sliding_window",
        "qwen35.attention.indexer.top_k", "qwen35.rope.scaling.alpha",
        "qwen35.rope.scaling.yarn_other", "qwen35.of_next_year", "prism.hadamard.block_size",
        "prism.other", "someone.hadamard.size"}) {
    EXPECT_EQ(refusal(with_key(plain, key, 2.0f)),
              "key " + key + " may change the model's arithmetic, and gannet cannot obey it");
  }
  EXPECT_THAT(refusal(with_key(plain, "qwen35.ssm.v_head_reordered", false)),
              HasSubstr("reordered"));
  EXPECT_THAT(
      refusal(with_key(plain, "qwen35.attention.rope_pattern", std::vector{true, false, true})),
      HasSubstr("rope_pattern"));
  EXPECT_EQ(refusal(with_key(plain, "qwen35.hidden_activation", "relu")),
            "hidden_activation is relu, and gannet runs this architecture with silu");
}

TEST(Keys, HarmlessAndNeutralOnesChangeNothing) {
  TinyModel model({.architecture = "qwen35"});
  const std::vector<float> expected = last_logits(model, tokens);
  for (const std::string key :
       {"vocab_size", "vision.block_count", "image_token_id", "pooling_type", "expert_group_count",
        "n_deepstack_layers", "attention.head_dim", "rope.scaling.original_context_length"}) {
    model.keys.set("qwen35." + key, 7u);
  }
  for (const std::string key :
       {"use_parallel_residual", "rope.mrope_interleaved", "norm_top_k_prob",
        "ssm.v_head_reordered", "rope.scaling.finetuned"}) {
    model.keys.set("qwen35." + key, true);
  }
  model.keys.set("qwen35.embedding_scale", 1.0f);
  model.keys.set("qwen35.hidden_activation", "silu");
  model.keys.set("qwen35.swiglu_clamp_exp", std::vector<float>(3, 0));
  model.keys.set("qwen35.mrope_sections", std::vector{3, 3, 2});
  for (const char* note : {"general.rotation", "quantize.imatrix.file", "a_publisher.date"}) {
    model.keys.set(note, "a note");
  }
  EXPECT_EQ(last_logits(model, tokens), expected);
}

// In two layers with a window of 9, the last token is reached from 16 places back and no further.
TEST(Keys, ALlamasWindowIsObeyed) {
  const TinyModel model = with_key(TinyModel(), "llama.attention.sliding_window", 9u);
  const auto changing = [&](size_t back) {
    std::vector<Token> other = tokens;
    other[other.size() - 1 - back] ^= 1;
    return last_logits(model, other);
  };
  EXPECT_NE(changing(16), last_logits(model, tokens));
  EXPECT_EQ(changing(17), last_logits(model, tokens));

  const TinyModel qwen({.architecture = "qwen2"});
  EXPECT_THAT(refusal(with_key(qwen, "qwen2.attention.sliding_window", 9u)),
              StartsWith("attention.sliding_window is 9"));
  EXPECT_EQ(last_logits(with_key(qwen, "qwen2.attention.sliding_window", 2048u), tokens),
            last_logits(qwen, tokens));
}

TEST(Keys, EveryFamilyObeysThoseOfRoutingAndScores) {
  TinyModel model({.architecture = "qwen3moe"});
  model.keys.set("qwen3moe.expert_used_count", std::vector{1, 5});
  model.keys.set("qwen3moe.expert_gating_func", 2u);
  model.keys.set("qwen3moe.expert_weights_scale", 2.5f);
  model.keys.set("qwen3moe.norm_top_k_prob", false);
  model.keys.set("qwen3moe.attention.scale", 0.3f);
  const ModelFile file(model);
  const Blueprint blueprint = read_blueprint(file.file());
  const std::vector<Route> routes = commands_of<Route>(blueprint);
  ASSERT_EQ(routes.size(), 2);
  EXPECT_EQ(routes[0].experts.width, 1);
  EXPECT_EQ(routes[1].experts.width, 5);
  const Routing& routing = routes[1].routing;
  EXPECT_TRUE(routing.score == Routing::Score::Sigmoid && !routing.normalize &&
              routing.factor == 2.5f);
  EXPECT_EQ(commands_of<Attention>(blueprint).at(0).scale, 0.3f);
}

// The others of YaRN's keys are pinned to llama.cpp, which does not read these.
TEST(Keys, YarnsRampAndMagnitudeAreObeyed) {
  TinyModel model({.architecture = "qwen3"});
  model.keys.set("qwen3.rope.scaling.type", "yarn");
  model.keys.set("qwen3.rope.scaling.factor", 4.0f);
  model.keys.set("qwen3.rope.scaling.original_context_length", 512u);
  // How much pair 10 is slowed, and the magnitude.
  const auto expect = [&](const std::string& key, auto value, double share, double magnitude) {
    const ModelFile file(with_key(model, "qwen3.rope.scaling." + key, value));
    const Blueprint blueprint = read_blueprint(file.file());
    const Rotation rotation = commands_of<Rope>(blueprint).at(0).rotation;
    const float frequency =
        static_cast<Blueprint::Values*>(rotation.frequencies.buffer)->values[10];
    EXPECT_NEAR(frequency / std::pow(5000, -20.0 / 64), 1 - 0.75 * share, 1e-4) << key;
    EXPECT_NEAR(rotation.magnitude, magnitude, 1e-4) << key;
  };
  // Pair 3.5118 turns 32 times in 512 positions, and pair 16.5329 once.
  constexpr double usual = 1.13863, ramp = (10 - 3) / (17.0 - 3);
  expect("yarn_truncate", true, ramp, usual);
  expect("yarn_truncate", false, (10 - 3.5118) / (16.5329 - 3.5118), usual);
  expect("yarn_ext_factor", 0.5f, 0.5 + 0.5 * ramp, usual);
  expect("yarn_log_multiplier", 1.0f, ramp, 1);
  expect("yarn_attn_factor", 0.87825f, ramp, 1);
  expect("yarn_attn_factor", float(usual), ramp, usual);
  EXPECT_THAT(refusal(with_key(model, "qwen3.rope.scaling.yarn_attn_factor", 1.5f)),
              StartsWith("rope.scaling.yarn_attn_factor is 1.5"));
}

TEST(Folding, AFoldedModelGivesThePlainOnesLogits) {
  const std::pair<const char*, FoldOptions> cases[] = {
      {"llama", {.block_size = 128}},   {"qwen3", {.has_signs = false}},
      {"qwen3moe", {.block_size = 64}}, {"qwen35_uneven", {.value_heads = 6}},
      {"qwen35moe", {.block_size = 8}},
  };
  for (const auto& [architecture, options] : cases) {
    TinyModel model({.architecture = architecture});
    const std::vector<float> expected = last_logits(model, tokens);
    fold(model, options);
    EXPECT_LE(relative_error(last_logits(model, tokens), expected), 1e-5) << architecture;
  }
}

TEST(Folding, WhatItCannotObeyIsRefusedByName) {
  TinyModel folded;
  fold(folded);
  const auto expect_refused = [&](const std::string& name, const auto& value) {
    const std::string key = "prism.hadamard." + name;
    EXPECT_THAT(refusal(with_key(folded, key, value)), StartsWith("key " + key + " "));
  };
  expect_refused("version", 3u);
  expect_refused("transform", "fourier");
  expect_refused("axis", "output");
  for (const uint32_t size : {0u, 48u, 256u, 1u << 20}) expect_refused("block_size", size);
  expect_refused("sign_mode", "seeded");
  expect_refused("sign_values", std::vector{1, -1});
  expect_refused("sign_values", std::vector(128 + 256, 2));
  expect_refused("sign_widths", std::vector{64, 320});
  expect_refused("weight_names", std::vector<std::string>{"blk.0.attn_norm.weight"});
  expect_refused("inverse_weight_names", std::vector<std::string>{"output.weight"});
  expect_refused("seed", 1u);
}

}  // namespace
}  // namespace gannet::test
