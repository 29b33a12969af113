#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/files/gguf/metadata.h"
#include "engine/text/tokenizer/string_index.h"
#include "kernels/device.h"

namespace gannet {

// The values are GGUF's own ids.
enum class TokenType : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

// The tokens that some text may become. Each reach includes the one before, and none includes a
// control token. tags.h says what a tag is.
enum class Reach : uint8_t { Words, Tags };

// A model's tokens as its file spells them. It points into `metadata`.
class Vocabulary {
 public:
  explicit Vocabulary(const gguf::Metadata& metadata);

  const gguf::Metadata& metadata() const { return metadata_; }
  bool is_exact() const { return is_exact_; }  // See tokenizer_keys::kExact.

  int size() const { return int(spellings_.size()); }
  std::string_view spelling(Token token) const { return spellings_[token]; }
  TokenType type(Token token) const { return types_[token]; }
  bool is_control(Token token) const {
    return type(token) == TokenType::Control || type(token) == TokenType::Unknown;
  }
  bool is_special(Token token) const {
    return is_control(token) || type(token) == TokenType::UserDefined;
  }
  bool is_within(Reach reach, Token token) const {
    return !is_control(token) && (reach == Reach::Tags || !tags_[token]);
  }
  void mark_as_tag(Token token) { tags_[token] = true; }  // For one that its shape does not show.

  // The tokens whose spelling alone says that they end a generation.
  const std::vector<Token>& spelled_ends() const { return spelled_ends_; }
  // The value of `tokenizer.ggml.ROLE_token_id`.
  std::optional<Token> named(std::string_view role) const;
  std::vector<Token> listed(std::string_view key) const;  // Less the ids that are out of range.

  // Merges look tokens up with this, so that they cannot build one that is out of reach.
  std::optional<Token> find(std::string_view text, Reach reach) const;
  std::optional<Token> find_special(std::string_view text) const;

 private:
  void read_types();
  void find_spelled_ends();
  void find_tags();

  const gguf::Metadata& metadata_;
  bool is_exact_;
  std::span<const std::string_view> spellings_;
  StringIndex index_;
  std::vector<TokenType> types_;
  std::vector<bool> tags_;
  std::vector<Token> spelled_ends_;
};

// Ollama's files name another kind of tokenizer.
bool is_gemma4(const gguf::Metadata& metadata);

// The list at `key`, checked to fit a StringIndex.
std::span<const std::string_view> indexable_strings(const gguf::Metadata& metadata,
                                                    std::string_view key);
StringIndex read_merges(const gguf::Metadata& metadata);  // A merge's position is its rank.

[[noreturn]] void fail_for_missing_byte(char byte);

}  // namespace gannet
