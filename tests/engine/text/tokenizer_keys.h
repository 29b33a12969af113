#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/gguf/metadata.h"

namespace gannet::test {

// The `tokenizer.ggml.` keys of a file named test.gguf, with no file behind them. A key that
// starts with "tokenizer." or "general." is taken as it is.
class TokenizerKeys {
 public:
  void set(std::string_view key, const std::vector<std::string>& strings) {
    std::vector<std::string_view> views;
    views.reserve(strings.size());
    for (const std::string& text : strings) views.push_back(texts_.emplace_back(text));
    put(key, {gguf::ValueType::String, true, views});
  }
  void set(std::string_view key, const std::vector<int64_t>& numbers) {
    put(key, {gguf::ValueType::I32, true, numbers});
  }
  void set(std::string_view key, const std::vector<double>& numbers) {
    put(key, {gguf::ValueType::F32, true, numbers});
  }
  void set(std::string_view key, std::string_view text) {
    put(key,
        {gguf::ValueType::String, false, std::vector<std::string_view>{texts_.emplace_back(text)}});
  }
  void set(std::string_view key, int64_t number, gguf::ValueType type = gguf::ValueType::U32) {
    put(key, {type, false, std::vector{number}});
  }

  const gguf::Metadata& metadata() const { return metadata_; }

 private:
  void put(std::string_view key, gguf::Value value) {
    const bool is_whole = key.starts_with("tokenizer.") || key.starts_with("general.");
    entries_[texts_.emplace_back((is_whole ? "" : "tokenizer.ggml.") + std::string(key))] =
        std::move(value);
    metadata_ = {"test.gguf", entries_};
  }

  std::deque<std::string> texts_;
  gguf::Metadata::Entries entries_;
  gguf::Metadata metadata_;
};

}  // namespace gannet::test
