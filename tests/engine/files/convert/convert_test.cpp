#include "engine/files/convert/convert.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "engine/execution/session.h"
#include "engine/files/convert/safetensors.h"
#include "engine/files/gguf/file.h"
#include "engine/files/json_node.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "kernels/reference/blocks.h"
#include "kernels/reference/reference_device.h"
#include "models/registry.h"
#include "tests/engine/files/convert/checkpoint_fixture.h"

namespace gannet::convert {
namespace {

using testing::StartsWith;

std::vector<float> values(const gguf::Tensor& tensor) {
  std::vector<float> result(tensor.element_count());
  dequantize(tensor.format, tensor.data, result);
  return result;
}

void expect_what_transformers_gives(const gguf::File& file, std::string_view checkpoint,
                                    std::span<const AdapterChoice> adapters = {}) {
  const Node expected = Node::read(data / checkpoint / "expected.json");
  std::vector<Token> ids;
  for (const Node& id : expected["ids"].elements()) ids.push_back(Token(id.natural()));
  const Tokenizer tokenizer(file.metadata());
  EXPECT_EQ(tokenizer.encode(expected["text"].string(), {.add_special = true}), ids);

  const auto device = open_reference_device();
  const Model model(read_blueprint(file, nullptr, adapters), {device.get()}, {});
  Session session(model, {.key_cache = Format::F32, .value_cache = Format::F32});
  session.evaluate(ids);
  std::vector<float> logits;
  for (const Node& logit : expected["logits"].elements()) logits.push_back(float(logit.real()));
  // They are near 1, and stored to five decimals.
  EXPECT_THAT(session.logits(), testing::Pointwise(testing::FloatNear(1e-4f), logits));
}

class Family : public Convert, public testing::WithParamInterface<const char*> {};

TEST_P(Family, GivesTheIdsAndLogitsOfTransformers) {
  start_from(GetParam());
  expect_what_transformers_gives(converted(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Convert, Family,
                         testing::Values("llama2", "llama3", "qwen2", "qwen3", "lfm2", "smollm3",
                                         "mistral", "mixtral", "ministral3", "qwen2_vl",
                                         "qwen3_vl_moe", "qwen3_moe", "qwen3_next", "qwen3_5",
                                         "qwen3_5_moe", "lfm2_moe", "lfm3"),
                         [](const auto& test) { return test.param; });

TEST_F(Convert, AnAdapterGivesTheLogitsOfPeft) {
  for (const std::string base : {"llama2", "qwen3_5"}) {
    start_from(base);
    const AdapterChoice adapter{(scratch / "adapter.gguf").string()};
    write_adapter(data / (base + "_lora"), folder, adapter.path,
                  {*quantizing::find_file_type("F32")});
    expect_what_transformers_gives(converted(), base + "_lora", {&adapter, 1});
  }
}

TEST_F(Convert, RefusesAnAdapterThatMeansSomethingElse) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"peft_type": "IA3"})", "peft_type is IA3"},
      {R"({"alpha_pattern": {"q_proj": 2}})", "alpha_pattern is set"},
      {R"({"init_lora_weights": "pissa_niter_4"})", "changed the model too"},
      {R"({"base_model_name_or_path": "some/model"})",
       "--base a folder that has the config.json of some/model"}};
  for (const auto& [change, cause] : cases) {
    start_from("llama2_lora");
    merge("adapter_config.json", change);
    EXPECT_THAT(error_of([&] { write_adapter(folder, {}, output, {}); }), HasSubstr(cause));
  }
  EXPECT_THAT(error_of([&] { write_adapter(folder, data / "qwen3", output, {}); }),
              HasSubstr("but config.json implies"));
  EXPECT_FALSE(fs::exists(output));
}

// transformers runs no draft head. Its norms add 1 to their weights, as the model's do.
TEST_F(Convert, CarriesTheDraftHead) {
  start_from("qwen3_5");
  const gguf::File file = converted();
  EXPECT_TRUE(read_blueprint(file, &file).head);
  const Checkpoint stored = read_safetensors(folder, "model");
  for (const auto& [source, name] : {std::pair{"pre_fc_norm_embedding", "nextn.enorm"},
                                     {"pre_fc_norm_hidden", "nextn.hnorm"},
                                     {"norm", "nextn.shared_head_norm"}}) {
    const StoredTensor& weight = stored.at(fmt::format("mtp.{}.weight", source));
    std::vector<float> expected(weight.shape[0]);
    dequantize(weight.format, weight.data, expected);
    for (float& value : expected) value += 1;
    EXPECT_EQ(values(*file.find(fmt::format("blk.2.{}.weight", name))), expected);
  }
}

// version1/README.md says how these were made.
TEST_F(Convert, WhatVersion1MadeOpensWhole) {
  for (const std::string checkpoint : {"llama2", "llama3"}) {
    const gguf::File file("tests/engine/files/convert/version1/" + checkpoint + ".gguf");
    EXPECT_EQ(file.metadata().integer("gannet.converter.version"), 1);
    expect_what_transformers_gives(file, checkpoint);
    const Tokenizer tokenizer(file.metadata());
    EXPECT_THAT(tokenizer.end_tokens(), testing::ElementsAre(2, 40, 41));
    EXPECT_EQ(file.metadata().string("tokenizer.chat_template"),
              read_file(data / checkpoint / "chat_template.jinja"));
  }
}

TEST_F(Convert, OtherSpellingsOfAConfigGiveTheSameLogits) {
  const std::pair<const char*, const char*> cases[] = {
      {"llama3", R"({"model_type": "mistral", "sliding_window": 256})"},
      {"qwen2", R"({"rope_scaling": {}, "sliding_window": 4})"},
      {"qwen2",
       R"({"rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 8},
                    "original_max_position_embeddings": 64})"}};
  for (const auto& [checkpoint, change] : cases) {
    SCOPED_TRACE(change);
    start_from(checkpoint);
    merge("config.json", change);
    expect_what_transformers_gives(converted(), checkpoint);
  }
}

TEST_F(Convert, TakesTensorsSavedWithoutTheModelPrefix) {
  start_from("qwen3");
  std::string bytes = read_file(folder / "model.safetensors");
  for (size_t at = 0; (at = bytes.find("\"model.", at)) != std::string::npos;) {
    bytes.replace(at, 7, "      \"");  // The header keeps its length.
  }
  write_file(folder / "model.safetensors", bytes);
  expect_what_transformers_gives(converted(), "qwen3");
}

TEST_F(Convert, RoundsMatricesToTheNearestAndLeavesVectors) {
  start_from("llama2");  // In F16, which every format but F32 and F16 must round.
  const std::vector<float> want = values(*converted().find("output.weight"));
  // Half a step, as a share of the largest value in a block of 32.
  const std::pair<Format, float> cases[] = {
      {Format::F16, 0}, {Format::BF16, 0x1p-8f}, {Format::Q8_0, 0.5f / 127 + 0x1p-11f}};
  for (const auto& [format, bound] : cases) {
    const gguf::File file = converted(format);
    EXPECT_EQ(file.find("blk.0.attn_q.bias")->format, Format::F32);
    EXPECT_EQ(file.find("output.weight")->format, format);
    const std::vector<float> got = values(*file.find("output.weight"));
    for (size_t block = 0; block < want.size(); block += 32) {
      float largest = 0, error = 0;
      for (size_t i = block; i < block + 32; ++i) {
        largest = std::max(largest, std::abs(want[i]));
        error = std::max(error, std::abs(want[i] - got[i]));
      }
      ASSERT_LE(error, bound * largest) << info(format).name;
    }
  }
}

TEST_F(Convert, RowsThatAreNotWholeBlocksBecomeF16) {
  start_from("narrow");
  const gguf::File file = converted(Format::Q8_0);
  EXPECT_EQ(file.find("blk.0.ffn_up.weight")->format, Format::F16);
  EXPECT_EQ(file.find("blk.0.ffn_down.weight")->format, Format::Q8_0);
}

TEST_F(Convert, CarriesTheSettings) {
  start_from("qwen2");
  write_file(folder / "generation_config.json",
             R"({"eos_token_id": [2, 40], "temperature": 0.5, "top_k": 20})");
  fs::remove(folder / "chat_template.jinja");
  write_file(folder / "tokenizer_config.json", R"({"eos_token": {"content": "</s>"},
      "added_tokens_decoder": {"292": {"content": "<|more|>"}},
      "chat_template": [{"name": "default", "template": "A"}, {"name": "tools", "template": "B"}]})");
  const gguf::File file = converted(Format::Q8_0);
  const gguf::Metadata& keys = file.metadata();
  EXPECT_EQ(keys.integer("gannet.converter.version"), format_version);
  EXPECT_EQ(keys.string("general.name"), "tiny");
  EXPECT_EQ(keys.integer("general.file_type"), 7);
  EXPECT_EQ(keys.real("general.sampling.temp"), 0.5);
  EXPECT_EQ(keys.integer("general.sampling.top_k"), 20);
  EXPECT_EQ(keys.string("tokenizer.chat_template"), "A");
  EXPECT_EQ(keys.integer("tokenizer.ggml.bos_token_id"), 1);
  EXPECT_THAT(Tokenizer(keys).end_tokens(), testing::UnorderedElementsAre(2, 40));
  const auto types = keys.integers("tokenizer.ggml.token_type");
  EXPECT_EQ(keys.strings("tokenizer.ggml.tokens")[290], "<think>");
  EXPECT_THAT((std::vector{types[2], types[3], types[290], types[291], types[292]}),
              testing::ElementsAre(3, 1, 4, 5, 3));
}

TEST_F(Convert, KnowsTheSplitsThatHaveNoPattern) {
  const std::string bytes = R"({"type": "ByteLevel", "add_prefix_space": false})";
  const std::string digits = R"({"type": "Digits", "individual_digits": true})";
  const std::pair<std::string, const char*> cases[] = {
      {bytes, "gpt-2"},
      {R"({"type": "Sequence", "pretokenizers": [)" + digits + "," + bytes + "]}", "smollm"}};
  for (const auto& [split, name] : cases) {
    start_from("qwen3");
    edit("tokenizer.json", R"("pre_tokenizer")", R"("pre_tokenizer":)" + split + R"(,"unused")");
    EXPECT_EQ(converted().metadata().string("tokenizer.ggml.pre"), name);
  }
}

TEST_F(Convert, FilesSavedOnWindowsGiveTheSameModel) {
  start_from("llama3");
  const std::string lines = "{% for m in messages %}\n{{ m.content }}\n{% endfor %}\n";
  write_file(folder / "chat_template.jinja", lines);
  EXPECT_EQ(converted().metadata().string("tokenizer.chat_template"), lines);
  const std::string clean = read_file(output);
  for (const auto& entry : fs::directory_iterator(data / "llama3")) {
    if (entry.path().extension() == ".safetensors") continue;
    std::string text = "\xef\xbb\xbf";
    for (const char letter : read_file(folder / entry.path().filename()))
      text += letter == '\n' ? "\r\n" : std::string(1, letter);
    write_file(folder / entry.path().filename(), text);
  }
  converted();
  EXPECT_TRUE(read_file(output) == clean);
}

TEST_F(Convert, NamesTheFileAndTheFault) {
  struct Case {
    const char *checkpoint, *file, *from, *to, *cause;
  };
  constexpr const char* config = "config.json";
  constexpr const char* weights = "model.safetensors";
  constexpr Case cases[] = {
      {"qwen3", config, "[", "[,", "config.json: not valid JSON at line 2"},
      {"qwen3", config, "\"qwen3\"", "\"gpt2\"", "config.json: model_type is gpt2; only llama"},
      {"qwen3", config, "hidden_size", "x", "config.json: hidden_size is missing"},
      {"qwen3", config, "heads\": 4", "heads\": 0", "num_attention_heads should be a whole number"},
      {"qwen3", config, "silu", "gelu", R"(hidden_act is "gelu"; only silu)"},
      {"qwen3", config, "window\": false", "window\": true", "use_sliding_window has a value"},
      {"llama3", config, "{", R"({"sliding_window": 64,)", "sliding_window has a value"},
      {"qwen3", config, "full_attention", "sliding_attention", "layer_types[0] is sliding"},
      {"llama3", config, "{", R"({"residual_multiplier": 0.2,)", "residual_multiplier has a value"},
      {"llama3", config, "\"factor\"", "\"sections\": 3, \"factor\"",
       "rope_scaling.sections has a"},
      {"llama2", config, "\"mlp_bias\": true", "\"mlp_bias\": false", "proj.bias has no place"},
      {"qwen3", config, "{", R"({"quantization_config": {},)", "convert the original weights"},
      {"qwen3", config, "\"default\"", "\"longrope\"", "rope_parameters.rope_type is longrope"},
      {"qwen3", config, "dim\": 16", "dim\": 8",
       "shape [64, 32], but config.json implies [32, 32]"},
      {"qwen3", config, "embeddings\": true", "embeddings\": false", "lm_head.weight is missing"},
      {"qwen3", config, "n_layers\": 2", "n_layers\": 1", "has no place in a qwen3 model"},
      {"qwen3", weights, "\"BF16\"", "\"I8\"  ", "dtype is I8; only F32, F16 and BF16"},
      {"qwen3", weights, "[336,32]", "[999,32]", "offsets that do not fit its shape"},
      {"qwen3", "tokenizer.json", "{L}+", "{Lu}+", "tokenizer.json: pre_tokenizer is not Llama"},
      {"qwen3", "tokenizer.json", "\"id\":290", "\"id\":336", "but the model has 336 tokens"},
      {"llama3", "model.safetensors.index.json", "model-00002", "x", "x-of-00003.safetensors: No"},
      {"llama3", "model.safetensors.index.json", "model-00002", "../x", "is outside the folder"},
  };
  for (const Case& c : cases) {
    start_from(c.checkpoint);
    edit(c.file, c.from, c.to);
    EXPECT_THAT(refusal(), testing::AllOf(StartsWith(folder.string()), HasSubstr(c.cause)));
    EXPECT_FALSE(fs::exists(output));
  }
}

TEST_F(Convert, RefusesCutWeightsAndSurvivesDamagedOnes) {
  start_from("qwen3");
  const fs::path path = folder / "model.safetensors";
  const std::string whole = read_file(path);
  for (const size_t length : {size_t{0}, size_t{7}, size_t{100}, size_t{5000}, whole.size() - 1}) {
    write_file(path, whole.substr(0, length));
    EXPECT_THAT(refusal(), testing::AllOf(StartsWith(path.string()), HasSubstr("cut short")));
  }
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = whole;
    bytes[random() % whole.find("]}}")] = "0123456789-.,[]e"[random() % 16];
    write_file(path, bytes);
    refused += refusal().starts_with(folder.string());
  }
  EXPECT_GT(refused, 180);
}

TEST_F(Convert, AFailureLosesNothing) {
  start_from("qwen3");
  converted();
  const std::string earlier = read_file(output);
  const fs::path path = folder / "model.safetensors";
  std::string bytes = read_file(path);
  write_file(path, bytes.replace(bytes.size() - 2, 2, "\xc0\x7f"));
  EXPECT_THAT(refusal(), HasSubstr("tensor model.norm.weight holds nan"));
  EXPECT_TRUE(read_file(output) == earlier);
  EXPECT_THAT(error_of([&] { write_gguf(folder, path); }), HasSubstr("so it is left as it is"));
}

}  // namespace
}  // namespace gannet::convert
