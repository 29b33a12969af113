#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/engine/text/tokenizer_keys.h"
#include "tests/support/files.h"

namespace gannet::test {

using Json = nlohmann::ordered_json;

// Other people's test data, which a checkout may have beside it.
inline std::filesystem::path shared_data() { return "../shared/data"; }

inline const Json& pinned_tokens() {
  static const Json json = Json::parse(read_file("tests/engine/text/tokens.json"));
  return json;
}

// The ids that both pinned vocabularies share.
constexpr int kBos = 1, kEos = 2, kImEnd = 3, kThink = 5;

// A small vocabulary with every byte: byte BPE, Gemma's, or SentencePiece if `pre` is empty.
inline TokenizerKeys pinned_keys(std::string_view pre) {
  const char* model = pre.empty() ? "llama" : pre == "gemma4" ? "gemma4" : "gpt2";
  const Json& vocabulary = pinned_tokens()[model];
  TokenizerKeys keys;
  keys.set("model", model);
  keys.set("tokens", vocabulary["tokens"].get<std::vector<std::string>>());
  keys.set("token_type", vocabulary["types"].get<std::vector<int64_t>>());
  if (pre.empty()) {
    keys.set("scores", vocabulary["scores"].get<std::vector<double>>());
  } else {
    keys.set("pre", pre);
    keys.set("merges", vocabulary["merges"].get<std::vector<std::string>>());
    keys.set("bos_token_id", kBos);
    keys.set("eos_token_id", kEos);
  }
  return keys;
}

}  // namespace gannet::test
