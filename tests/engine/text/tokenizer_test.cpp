#include "engine/text/tokenizer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "engine/gguf/file.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {
namespace {

using Tokens = std::vector<Token>;

std::string decode(const Tokenizer& tokenizer, const Tokens& tokens) {
  std::string text;
  for (const Token token : tokens) text += tokenizer.piece(token);
  return text;
}

TEST(Tokenizer, GivesThePeersIds) {
  const Json& texts = pinned_tokens()["texts"];
  for (const std::string pre : {"", "llama-bpe", "lfm2", "qwen2", "qwen35", "glm4", "smollm",
                                "gpt-2", "tekken", "gemma4"}) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata());
    for (size_t i = 0; i < texts.size(); ++i) {
      for (const auto& ids : pinned_tokens().at(pre.empty() ? "ids" : "ids " + pre).at(i).items()) {
        const EncodeOptions options{.add_special = true, .parse_special = ids.key() == "special"};
        EXPECT_EQ(tokenizer.encode(texts[i].get<std::string>(), options), ids.value().get<Tokens>())
            << pre << ", " << ids.key() << ": " << texts[i];
      }
    }
  }
}

TEST(Tokenizer, PassesTheLlama2Cases) {
  const std::string path = shared_data() / "vocab/ggml-vocab-llama-spm.gguf";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is absent";
  const gguf::File file(path);
  const Tokenizer tokenizer(file.metadata());
  constexpr std::string_view kSeparator = "\n__ggml_vocab_test__\n";
  const std::string texts = read_file(path + ".inp");
  std::istringstream answers(read_file(path + ".out"));
  size_t at = 0;
  for (std::string line; std::getline(answers, line);) {
    const std::string text = texts.substr(at, texts.find(kSeparator, at) - at);
    at += text.size() + kSeparator.size();
    std::istringstream ids(line);
    EXPECT_EQ(tokenizer.encode(text), Tokens(std::istream_iterator<Token>(ids), {})) << text;
  }
  EXPECT_EQ(at, texts.size());
}

TEST(Tokenizer, LosesNoByte) {
  std::mt19937 random(1);
  for (const std::string pre : {"", "qwen35", "smollm", "tekken", "gemma4"}) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata());
    const std::string prose = pinned_tokens()["texts"][3];
    for (int round = 0; round < 200; ++round) {
      std::string text;
      while (text.size() < 40) {
        text += prose.substr(random() % prose.size(), random() % 6) + char(random());
      }
      ASSERT_EQ(decode(tokenizer, tokenizer.encode(text)), (pre.empty() ? " " : "") + text) << pre;
    }
  }
}

// A quadratic step would take these from milliseconds to many minutes.
TEST(Tokenizer, TakesLongRuns) {
  for (const std::string pre : {"", "llama-bpe", "smollm", "tekken", "gemma4"}) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata());
    for (const char c : {'a', 'A', ' ', '\n', '7', '<', '\xFF'}) {
      const std::string text(100'000, c);
      EXPECT_TRUE(decode(tokenizer, tokenizer.encode(text)).ends_with(text)) << pre << " " << c;
    }
  }
}

TEST(Tokenizer, AddsOneBosAndAnEosOnRequest) {
  TokenizerKeys keys = pinned_keys("llama-bpe");
  keys.set("add_eos_token", 1, gguf::ValueType::Bool);
  const Tokenizer tokenizer(keys.metadata());
  EXPECT_EQ(tokenizer.encode(""), Tokens());
  EXPECT_EQ(tokenizer.encode("", {.add_special = true}), (Tokens{kBos, kEos}));
  EXPECT_EQ(tokenizer.encode("<s>", {true, true}), (Tokens{kBos, kEos}));

  keys.set("add_bos_token", 0, gguf::ValueType::Bool);
  EXPECT_EQ(Tokenizer(keys.metadata()).encode("", {.add_special = true}), Tokens{kEos});
}

TEST(Tokenizer, KnowsItsSpecialTokens) {
  const TokenizerKeys keys = pinned_keys("");
  const Tokenizer tokenizer(keys.metadata());
  EXPECT_EQ(tokenizer.end_tokens().size(), 2);
  EXPECT_TRUE(tokenizer.is_end(kEos) && tokenizer.is_end(kImEnd));
  EXPECT_EQ(tokenizer.piece(kImEnd), "");
  EXPECT_EQ(tokenizer.piece(kImEnd, true), "<|im_end|>");
  EXPECT_EQ(tokenizer.piece(kThink), "<think>");
  EXPECT_EQ(tokenizer.piece(-1) + tokenizer.piece(tokenizer.size()), "");
}

TEST(Tokenizer, GemmaAlwaysAddsBosAndDoesNotEndAtAnHtmlTag) {
  TokenizerKeys keys = pinned_keys("gemma4");
  keys.set("add_bos_token", 0, gguf::ValueType::Bool);
  keys.set("eos_token_id", kImEnd);
  const Tokenizer tokenizer(keys.metadata());
  EXPECT_EQ(tokenizer.encode("", {.add_special = true}), Tokens{kBos});
  EXPECT_FALSE(tokenizer.is_end(kEos));
}

TEST(Tokenizer, MergesNeverBuildAControlToken) {
  TokenizerKeys keys;
  keys.set("model", "llama");
  keys.set("tokens", std::vector<std::string>{"<unk>", "<s>", "</s>", "<", "s", ">", "<s"});
  keys.set("token_type", std::vector<int64_t>{2, 3, 3, 1, 1, 1, 1});
  keys.set("add_space_prefix", 0, gguf::ValueType::Bool);
  EXPECT_EQ(Tokenizer(keys.metadata()).encode("<s>"), (Tokens{6, 5}));
}

TEST(Tokenizer, RefusesBadKeys) {
  const auto error_with = [](std::string_view pre, std::string_view key, const auto& value) {
    TokenizerKeys keys = pinned_keys(pre);
    keys.set(key, value);
    return error_of([&] { const Tokenizer tokenizer(keys.metadata()); });
  };
  const auto expect = [](const std::string& error, std::string_view cause) {
    EXPECT_TRUE(error.starts_with("test.gguf: ") && error.find(cause) != std::string::npos)
        << error;
  };
  expect(error_with("", "model", "bert"), "\"bert\" is not supported");
  expect(error_with("qwen2", "pre", "new\n"), R"("new\n" is not supported)");
  expect(error_with("qwen2", "pre", ""), "pre is missing");
  expect(error_with("", "tokens", std::vector<std::string>()), "no vocabulary");
  expect(error_with("", "scores", std::vector<double>(2)), "scores has 2 entries");
  expect(error_with("", "token_type", std::vector<int64_t>(2)), "token_type has 2 entries");
  expect(error_with("", "eos_token_id", 99'999), "eos_token_id is 99999");
}

}  // namespace
}  // namespace gannet::test
