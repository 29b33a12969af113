#include "engine/text/tokenizer/tokenizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "engine/files/gguf/file.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;
using Tokens = std::vector<Token>;

std::string decode(const Tokenizer& tokenizer, const Tokens& tokens) {
  std::string text;
  for (const Token token : tokens) text += tokenizer.piece(token);
  return text;
}

TEST(Tokenizer, GivesThePeersIds) {
  const Json& texts = pinned_tokens()["texts"];
  for (const std::string pre : {"", "llama-bpe", "lfm2", "smaug-bpe", "qwen2", "qwen35", "smollm",
                                "gpt-2", "tekken", "gpt-4o", "deepseek-v3", "deepseek-llm",
                                "deepseek-coder", "falcon", "bailingmoe", "default", "gemma4"}) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata(), Dialect::LlamaCpp);
    for (size_t i = 0; i < texts.size(); ++i) {
      for (const auto& ids : pinned_tokens().at(pre.empty() ? "ids" : "ids " + pre).at(i).items()) {
        const EncodeOptions options{.add_special = true, .parse_special = ids.key() == "special"};
        EXPECT_EQ(tokenizer.encode(texts[i].get<std::string>(), options), ids.value().get<Tokens>())
            << pre << ", " << ids.key() << ": " << texts[i];
      }
    }
  }
}

TEST(Tokenizer, GivesTheModelsOwnIds) {
  const std::pair<const char*, std::string> cases[] = {{"tekken", "tekken"},
                                                       {"pixtral", "tekken"},
                                                       {"gpt-4o", "gpt-4o"},
                                                       {"llama4", "gpt-4o"},
                                                       {"glm4", "glm4"}};
  for (const auto& [pre, pinned] : cases) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata());
    std::vector<Tokens> ids;
    for (const std::string text : pinned_tokens()["texts"]) {
      if (text.find('<') == std::string::npos) ids.push_back(tokenizer.encode(text));
    }
    EXPECT_EQ(ids, pinned_tokens().at("own " + pinned).get<std::vector<Tokens>>()) << pre;
  }
}

TEST(Tokenizer, KeepsMarksWithTheirLettersInBothDialects) {
  const TokenizerKeys keys = pinned_keys("tekken");
  const std::string text = "cafe\u0301s हिन्दी";
  EXPECT_EQ(Tokenizer(keys.metadata(), Dialect::LlamaCpp).encode(text),
            Tokenizer(keys.metadata()).encode(text));
}

// The pinned vocabulary, grown to have the two tokens by which Qwen's is known.
TokenizerKeys like_qwens(std::string_view pre) {
  TokenizerKeys keys = pinned_keys("qwen2");
  auto tokens = pinned_tokens()["gpt2"]["tokens"].get<std::vector<std::string>>();
  auto types = pinned_tokens()["gpt2"]["types"].get<std::vector<int64_t>>();
  while (tokens.size() < 151'643) tokens.push_back(fmt::format("[PAD{}]", tokens.size()));
  tokens[10'000] = "Ġrise";
  tokens[151'642] = "â½Ĺ";
  types.resize(tokens.size(), 1);
  keys.set("tokens", tokens);
  keys.set("token_type", types);
  keys.set("pre", pre);
  return keys;
}

TEST(Tokenizer, InfersAMissingPreTokenizer) {
  const std::string digits = pinned_tokens()["texts"][2];
  const auto ids_of = [&](const TokenizerKeys& keys) {
    return Tokenizer(keys.metadata()).encode(digits, {.add_special = true});
  };
  const auto pinned = [](const char* key) {
    return pinned_tokens()[key][2]["special"].get<Tokens>();
  };
  for (const char* pre : {"", "default"}) {
    EXPECT_EQ(ids_of(like_qwens(pre)), pinned("ids qwen2"));
    TokenizerKeys keys = pinned_keys("qwen2");
    keys.set("pre", pre);
    keys.set("general.architecture", "lfm2");
    EXPECT_EQ(ids_of(keys), pinned("ids lfm2"));
    keys.set("general.architecture", "llama");
    EXPECT_THAT(error_of([&] { ids_of(keys); }), HasSubstr("tokenizer.ggml.pre is "));
  }
}

TEST(Tokenizer, ComposesAccentsWhereTheModelsOwnDoes) {
  const std::string apart = "cafe\u0301 \xFF\u0301", composed = "caf\u00e9 \xFF\u0301";
  const auto seen = [&](const TokenizerKeys& keys, Dialect dialect) {
    const Tokenizer tokenizer(keys.metadata(), dialect);
    return decode(tokenizer, tokenizer.encode(apart));
  };
  const TokenizerKeys qwens = like_qwens("qwen2");
  EXPECT_EQ(seen(qwens, Dialect::Own), composed);
  EXPECT_EQ(seen(qwens, Dialect::LlamaCpp), apart);
  TokenizerKeys keys = pinned_keys("qwen2");
  EXPECT_EQ(seen(keys, Dialect::Own), apart);
  keys.set("normalizer.nfc", 1, gguf::ValueType::Bool);
  EXPECT_EQ(seen(keys, Dialect::LlamaCpp), composed);
}

TEST(Tokenizer, RefusesAByteThatHasNoToken) {
  for (const std::string model : {"gpt2", "llama"}) {
    TokenizerKeys keys;
    keys.set("model", model);
    keys.set("pre", "smollm");
    keys.set("add_space_prefix", 0, gguf::ValueType::Bool);
    keys.set("tokens", std::vector<std::string>{"<unk>", "a", "b"});
    keys.set("merges", std::vector<std::string>());
    EXPECT_THAT(error_of([&] { Tokenizer(keys.metadata()).encode("b\x04"); }),
                HasSubstr("the byte 0x04"));
    EXPECT_EQ(Tokenizer(keys.metadata(), Dialect::LlamaCpp).encode("b\x04"),
              model == "gpt2" ? Tokens{2} : (Tokens{2, 0}));
  }
}

TEST(Tokenizer, PassesTheLlama2Cases) {
  const std::string path = (shared_data() / "vocab/ggml-vocab-llama-spm.gguf").string();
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
  for (const std::string pre : {"", "llama-bpe", "smollm", "tekken", "deepseek-llm", "gemma4"}) {
    const TokenizerKeys keys = pinned_keys(pre);
    const Tokenizer tokenizer(keys.metadata());
    for (const char c : {'a', 'A', ' ', '\n', '7', '<', '\xFF'}) {
      const std::string text = std::string(100'000, c) + "\u0663";
      EXPECT_TRUE(decode(tokenizer, tokenizer.encode(text)).ends_with(text)) << pre << " " << c;
    }
  }
}

TEST(Tokenizer, NeverGivesFewerTokensThanItsBound) {
  TokenizerKeys keys = pinned_keys("llama-bpe");
  keys.set("normalizer.nfc", 1, gguf::ValueType::Bool);
  const Tokenizer plain(keys.metadata());
  TokenizerKeys taking_keys = pinned_keys("llama-bpe");
  taking_keys.set("tokenizer.gannet.rstrip_tokens", std::vector<int64_t>{kThink});
  const Tokenizer taking(taking_keys.metadata());
  for (const std::string part : {"<|im_end|>", " aaaaaaa", " ", "\u3000", "\u212a", "e\u0301"}) {
    std::string text = "<think>";
    while (text.size() < 4000) text += part;
    for (const Tokenizer* tokenizer : {&plain, &taking}) {
      EXPECT_LE(tokenizer->fewest_tokens(text),
                tokenizer->encode(text, {.parse_special = true}).size())
          << part;
    }
  }
  EXPECT_EQ(plain.fewest_tokens(std::string(1000, 'a')), 100);  // <|im_end|> is the longest.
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
  EXPECT_EQ(tokenizer.find_special("<think>"), kThink);
  EXPECT_EQ(tokenizer.find_special("<|im_end|>"), kImEnd);
  EXPECT_EQ(tokenizer.find_special("a"), std::nullopt);
}

TEST(Tokenizer, ReadsListsOfEndsAndSuppressedTokens) {
  TokenizerKeys keys = pinned_keys("qwen2");
  keys.set("eos_token_ids", std::vector<int64_t>{40, kEos, 99'999});
  keys.set("suppress_tokens", std::vector<int64_t>{-1, 7, 99'999, 9});
  const Tokenizer tokenizer(keys.metadata());
  EXPECT_THAT(tokenizer.end_tokens(), testing::ElementsAre(kEos, kImEnd, 40));
  EXPECT_THAT(tokenizer.suppressed_tokens(), testing::ElementsAre(7, 9));
}

TEST(Tokenizer, KnowsAChatModelByItsTurnMarker) {
  TokenizerKeys keys;
  keys.set("model", "llama");
  keys.set("tokens", std::vector<std::string>{"<unk>", "<s>", "</s>", "[INST]"});
  EXPECT_FALSE(Tokenizer(keys.metadata()).has_chat_tokens());
  keys.set("token_type", std::vector<int64_t>{2, 3, 3, 3});
  EXPECT_TRUE(Tokenizer(keys.metadata()).has_chat_tokens());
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
  expect(error_with("", "remove_extra_whitespaces", 1), "remove_extra_whitespaces");
  expect(error_with("qwen2", "normalizer.lowercase", 1), "normalizer.lowercase");
  expect(error_with("", "precompiled_charsmap", std::vector<int64_t>(4)), "precompiled_charsmap");
  expect(error_with("", "metaspace.prepend_scheme", "some"), "prepend_scheme is \"some\"");
  expect(error_with("qwen2", "metaspace.prepend_scheme", "first"), "prepend_scheme is not");
}

TEST(Tokenizer, PassesOverKeysThatChangeNothing) {
  TokenizerKeys keys = pinned_keys("qwen2");
  keys.set("normalizer.lowercase", 0, gguf::ValueType::Bool);
  keys.set("add_padding_token", 1, gguf::ValueType::Bool);
  keys.set("fim_pre_token_id", 7);
  keys.set("tokenizer.chat_template.tool_use", "x");
  EXPECT_EQ(Tokenizer(keys.metadata()).encode(pinned_tokens()["texts"][0].get<std::string>()),
            pinned_tokens()["ids qwen2"][0]["special"].get<Tokens>());
}

}  // namespace
}  // namespace gannet::test
