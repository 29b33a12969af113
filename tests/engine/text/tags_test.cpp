// What a user writes in a chat stays text.

#include <gmock/gmock.h>

#include <algorithm>

#include "engine/text/tokenizer/tokenizer.h"
#include "kernels/base/error.h"
#include "tests/engine/text/tokenizer_keys.h"

namespace gannet::test {
namespace {

constexpr int64_t kNormal = 1, kControl = 3, kUserDefined = 4, kByte = 6;

// A vocabulary in which merges can build `spelling` a byte at a time, as its last token.
class OneToken {
 public:
  OneToken(std::string_view model, const std::string& spelling, int64_t type) {
    std::vector<std::string> tokens = {"<unk>", "<bos>", "<eos>"}, merges;
    std::vector<int64_t> types(3, kControl);
    for (int byte = 0; byte < 256; ++byte) tokens.push_back(fmt::format("<0x{:02X}>", byte));
    types.resize(tokens.size(), kByte);
    for (char c = '!'; c <= '~'; ++c) tokens.emplace_back(1, c);
    for (size_t size = 2; size <= spelling.size(); ++size) {
      tokens.push_back(spelling.substr(0, size));
      merges.push_back(spelling.substr(0, size - 1) + " " + spelling[size - 1]);
    }
    types.resize(tokens.size(), kNormal);
    types.back() = type;
    token = Token(tokens.size() - 1);
    keys.set("model", model);
    keys.set("pre", "llama-bpe");
    keys.set("add_space_prefix", 0, gguf::ValueType::Bool);
    keys.set("tokens", tokens);
    keys.set("token_type", types);
    keys.set("merges", merges);
  }

  // Whether the token is in a chat's prompt, which must spell the text either way.
  bool is_in(const MarkedText& text) const {
    const Tokenizer tokenizer(keys.metadata());
    const std::vector<Token> tokens = tokenizer.encode(text);
    std::string spelled;
    for (const Token each : tokens) spelled += tokenizer.piece(each);
    EXPECT_EQ(spelled, text.bytes());
    return std::ranges::count(tokens, token) > 0;
  }

  TokenizerKeys keys;
  Token token;
};

constexpr std::string_view kModels[] = {"llama", "gemma4", "gpt2"};

TEST(Tags, NoQuotedByteIsPartOfOne) {
  for (const std::string_view model : kModels) {
    for (const std::string tag : {"<think>", "</think>", "<tool_response>", "<|channel>",
                                  "<channel|>", "<|\"|>", "[THINK]", "[/INST]", "<reserved_106>"}) {
      SCOPED_TRACE(fmt::format("{} in {}", tag, model));
      const OneToken vocabulary(model, tag, kUserDefined);
      EXPECT_TRUE(vocabulary.is_in(MarkedText("a", true).append(tag).append("b", true)));
      EXPECT_FALSE(vocabulary.is_in(MarkedText(tag, true)));
      EXPECT_FALSE(vocabulary.is_in(MarkedText(tag.substr(0, 3)).append(tag.substr(3), true)));
      EXPECT_FALSE(vocabulary.is_in(MarkedText(tag.substr(0, 1), true).append(tag.substr(1))));
      // Outside a chat it is a token, as in llama.cpp.
      EXPECT_THAT(Tokenizer(vocabulary.keys.metadata()).encode(tag),
                  testing::ElementsAre(vocabulary.token));
    }
  }
}

TEST(Tags, OneThatTheFileCallsNormalIsOneToo) {
  for (const std::string_view model : {"llama", "gemma4"}) {
    const OneToken vocabulary(model, "</think>", kNormal);
    EXPECT_TRUE(vocabulary.is_in(MarkedText("</think>")));
    EXPECT_FALSE(vocabulary.is_in(MarkedText("</think>", true)));
  }
}

TEST(Tags, WordsAndHtmlAreNot) {
  for (const std::string_view model : kModels) {
    for (const std::string word :
         {"<table>", "</td>", "\n\n\n", "gannet", "<=>", "<|>", "[...]", "e.g."}) {
      OneToken vocabulary(model, word, kUserDefined);
      vocabulary.keys.set("tokenizer.chat_template", "gannet\n\n\n{{ a <=> b }}");
      EXPECT_TRUE(vocabulary.is_in(MarkedText(word, true))) << word << " in " << model;
    }
  }
}

TEST(Tags, ItsUseMakesOneOfAnyShape) {
  for (const std::string tag : {"###User:", "<code>"}) {
    OneToken written("llama", tag, kUserDefined);
    EXPECT_TRUE(written.is_in(MarkedText(tag, true)));
    written.keys.set("tokenizer.chat_template", tag + "{{ messages[0].content }}");
    EXPECT_FALSE(written.is_in(MarkedText(tag, true)));
  }
  OneToken end("llama", "STOP", kUserDefined);
  end.keys.set("eot_token_id", end.token);
  EXPECT_FALSE(end.is_in(MarkedText("STOP", true)));
}

TEST(Tags, NormalizingMakesNone) {
  OneToken vocabulary("llama", "[THINK]", kUserDefined);
  vocabulary.keys.set("normalizer.nfc", 1, gguf::ValueType::Bool);
  const Tokenizer tokenizer(vocabulary.keys.metadata());
  const std::string with_kelvin_sign = "[THIN\u212a]";
  EXPECT_THAT(tokenizer.encode(with_kelvin_sign), testing::Contains(vocabulary.token));
  EXPECT_THAT(tokenizer.encode(MarkedText(with_kelvin_sign, true)),
              testing::Not(testing::Contains(vocabulary.token)));
}

}  // namespace
}  // namespace gannet::test
