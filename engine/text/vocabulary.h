#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "engine/gguf/metadata.h"
#include "engine/text/marked_text.h"
#include "engine/text/string_index.h"
#include "kernels/device.h"

namespace gannet {

// The values are GGUF's own ids.
enum class TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

// A model's tokens as its file spells them. It points into `metadata`.
class Vocabulary {
 public:
  struct Match {
    size_t start, size;
    Token token;
  };

  explicit Vocabulary(const gguf::Metadata& metadata);

  int size() const { return int(spellings_.size()); }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  TokenType type(Token token) const { return types_[token]; }
  bool is_control(Token token) const {
    return type(token) == TokenType::Control || type(token) == TokenType::Unknown;
  }
  // The tokens whose spelling alone says that they end a generation.
  const std::vector<Token>& spelled_ends() const { return spelled_ends_; }

  // The value of `tokenizer.ggml.ROLE_token_id`.
  std::optional<Token> named(std::string_view role) const;

  // Never finds a control token, so that no sequence of merges can build one out of plain text.
  std::optional<Token> find_plain(std::string_view text) const;
  std::optional<Token> find_special(std::string_view text) const;
  size_t longest_spelling() const { return longest_spelling_; }  // In bytes; at least 1.

  // The user-defined tokens in `text`, and the control tokens outside its quoted bytes, in order.
  // Of two that overlap, the longer wins.
  std::vector<Match> match_special(const MarkedText& text) const;

 private:
  void read_types();
  void find_spelled_ends();
  bool is_special(Token token) const {
    return is_control(token) || type(token) == TokenType::UserDefined;
  }

  const gguf::Metadata& metadata_;
  std::span<const std::string_view> spellings_;
  StringIndex index_;
  std::vector<TokenType> types_;
  std::vector<Token> spelled_ends_;
  std::set<size_t, std::greater<>> special_sizes_;
  std::bitset<256> special_first_bytes_;
  size_t longest_spelling_ = 1;
};

// Ollama's files name another kind of tokenizer.
bool is_gemma4(const gguf::Metadata& metadata);

// The list at `key`, checked to fit a StringIndex.
std::span<const std::string_view> indexable_strings(const gguf::Metadata& metadata,
                                                    std::string_view key);
StringIndex read_merges(const gguf::Metadata& metadata);  // A merge's position is its rank.

}  // namespace gannet
