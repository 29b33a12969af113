#include "engine/text/tokenizer/tokenizer.h"
#include "tests/engine/files/convert/checkpoint_fixture.h"

namespace gannet::convert {
namespace {

using nlohmann::json;
using testing::ElementsAre;

TEST_F(Convert, GivesTheIdsOfTheTokenizersPackage) {
  const json pinned = json::parse(read_file("tests/engine/files/convert/tokenizers.json"));
  for (const json& variant : pinned["cases"]) {
    start_from(variant["checkpoint"].get<std::string>());
    const fs::path path = folder / "tokenizer.json";
    write_file(path, json::parse(read_file(path)).patch(variant["patch"]).dump());
    const gguf::File file = converted();
    for (const Dialect dialect : {Dialect::Own, Dialect::LlamaCpp}) {
      const Tokenizer tokenizer(file.metadata(), dialect);
      for (size_t i = 0; i < pinned["texts"].size(); ++i) {
        const std::string text = pinned["texts"][i];
        auto expected = variant["ids"][i].get<std::vector<Token>>();
        if (text.starts_with("<s>") && tokenizer.adds_bos()) {
          expected.erase(expected.begin());  // gannet adds no second BOS.
        }
        EXPECT_EQ(tokenizer.encode(text, {.add_special = true, .parse_special = true}), expected)
            << variant["name"] << ": " << text;
      }
    }
  }
}

TEST_F(Convert, KeepsEveryEndToken) {
  const auto ends = [&] {
    const gguf::File file = converted();
    const Tokenizer tokenizer(file.metadata());
    return std::vector(tokenizer.end_tokens().begin(), tokenizer.end_tokens().end());
  };
  start_from("qwen3");
  merge("config.json", R"({"eos_token_id": [50, 51, 52, 290]})");
  merge("generation_config.json", R"({"eos_token_id": [40, 41, 42, 43], "stop_strings": "<s>"})");
  EXPECT_THAT(ends(), ElementsAre(1, 2, 40, 41, 42, 43, 290));
  fs::remove(folder / "generation_config.json");
  EXPECT_THAT(ends(), ElementsAre(2, 50, 51, 52, 290));
}

TEST_F(Convert, KeepsTheSuppressedTokens) {
  start_from("qwen3");
  merge("generation_config.json", R"({"suppress_tokens": [7, 8], "bad_words_ids": [[9]]})");
  const gguf::File file = converted();
  const Tokenizer tokenizer(file.metadata());
  EXPECT_THAT(tokenizer.suppressed_tokens(), ElementsAre(7, 8, 9));
}

TEST_F(Convert, FindsTheTemplateThatAProcessorSaved) {
  start_from("qwen3");
  fs::remove(folder / "chat_template.jinja");
  merge("chat_template.json", R"({"chat_template": "A"})");
  EXPECT_EQ(converted().metadata().string("tokenizer.chat_template"), "A");
  EXPECT_TRUE(is_input("chat_template.json"));
}

TEST_F(Convert, ReadsTheTokensOfOlderFiles) {
  start_from("qwen3");
  merge("added_tokens.json", R"({"<end>": 291})");
  merge("special_tokens_map.json", R"({"eos_token": {"content": "<end>"}})");
  const gguf::File file = converted();
  const Tokenizer tokenizer(file.metadata());
  EXPECT_EQ(tokenizer.eos(), 291);
  EXPECT_THAT(tokenizer.encode("<end>", {.parse_special = true}), ElementsAre(291));
}

TEST_F(Convert, LlamasClassMayTurnOffTheSpaceInFront) {
  start_from("llama2");
  merge("tokenizer_config.json",
        R"({"tokenizer_class": "LlamaTokenizer", "add_prefix_space": false})");
  const gguf::File file = converted();
  const Tokenizer tokenizer(file.metadata());
  EXPECT_EQ(tokenizer.piece(tokenizer.encode("t").at(0)), "t");
}

TEST_F(Convert, RefusesTextThatIsNotUtf8) {
  using namespace std::string_view_literals;
  const std::pair<std::string_view, const char*> cases[] = {
      {"\xff\xfe{\0}\0"sv, "line 1 is not UTF-8 text (it may be UTF-16)"},
      {"{\0}\0"sv, "line 1 is not UTF-8 text (it may be UTF-16)"},
      {"\n\"caf\xe9\"", "line 2 is not UTF-8"}};
  for (const std::string name : {"chat_template.jinja", "tokenizer_config.json"}) {
    for (const auto& [bytes, cause] : cases) {
      start_from("qwen3");
      write_file(folder / name, bytes);
      EXPECT_THAT(refusal(), HasSubstr(name + ": " + cause));
    }
  }
}

TEST_F(Convert, NamesTheSettingThatItCannotCarry) {
  struct Case {
    const char *checkpoint, *file, *change, *cause;
  };
  constexpr const char* tokenizer = "tokenizer.json";
  constexpr const char* settings = "tokenizer_config.json";
  constexpr const char* generation = "generation_config.json";
  constexpr Case cases[] = {
      {"qwen3", tokenizer, R"({"model": {"dropout": 0.1}})", "model.dropout"},
      {"qwen3", tokenizer, R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
      {"qwen3", tokenizer, R"({"normalizer": {"type": "NFKC"}})", "normalizer changes"},
      {"qwen3", tokenizer, R"({"post_processor": {"type": "BertProcessing"}})", "BertProcessing"},
      {"llama2", tokenizer, R"({"normalizer": {"type": "Lowercase"}})", "normalizer changes"},
      {"llama2", tokenizer, R"({"normalizer": null})", "spaces do not become"},
      {"llama2", tokenizer, R"({"model": {"ignore_merges": true}})", "ignore_merges"},
      {"llama2", tokenizer, R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}})",
       "pre_tokenizer splits"},
      {"llama2", settings, R"({"bos_token": "<unk>"})", "post_processor adds the token 1"},
      {"llama2", settings,
       R"({"added_tokens_decoder": {"330": {"content": "w", "normalized": true}}})",
       "330.normalized"},
      {"qwen3", settings,
       R"({"added_tokens_decoder": {"330": {"content": "w", "single_word": true}}})",
       "330.single_word"},
      {"qwen3", settings, R"({"tokenizer_class": "Qwen2Tokenizer", "add_prefix_space": true})",
       "add_prefix_space"},
      {"qwen3", settings, R"({"additional_special_tokens": ["<new>"]})", "special_tokens[0] names"},
      {"qwen3", settings, R"({"chat_template": [{"name": "tools", "template": "A"}]})",
       "no template named \"default\""},
      {"qwen3", generation, R"({"stop_strings": ["User:"]})", "stop_strings[0]"},
      {"qwen3", generation, R"({"bad_words_ids": [[7, 8]]})", "bad_words_ids[0]"},
      {"qwen3", generation, R"({"forced_bos_token_id": 7})", "forced_bos_token_id"},
  };
  for (const Case& c : cases) {
    start_from(c.checkpoint);
    fs::remove(folder / "chat_template.jinja");
    merge(c.file, c.change);
    EXPECT_THAT(refusal(), HasSubstr(c.cause)) << c.change;
  }
  start_from("qwen3");
  edit(tokenizer, "Isolated", "Contiguous");
  EXPECT_THAT(refusal(), HasSubstr("behavior is not Isolated"));
}

}  // namespace
}  // namespace gannet::convert
