#pragma once

#include <gtest/gtest.h>

#include "engine/text/grammar/recognizer.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {

inline const Tokenizer& small_tokenizer() {
  static TokenizerKeys keys = pinned_keys("qwen2");
  static const Tokenizer tokenizer(keys.metadata());
  return tokenizer;
}

class Language {
 public:
  explicit Language(std::string_view gbnf)
      : recognizer_(grammar::Network(grammar::parse_gbnf(gbnf, small_tokenizer())), SIZE_MAX) {}

  bool has(std::string_view text) {
    return recognizer_.is_complete(recognizer_.after(grammar::Recognizer::kStart, text));
  }
  size_t memory() const { return recognizer_.memory(); }

 private:
  grammar::Recognizer recognizer_;
};

inline void expect_cause(const std::string& error, std::string_view cause) {
  EXPECT_NE(error.find(cause), std::string::npos) << error << "\nshould say: " << cause;
}

}  // namespace gannet::test
