#include "engine/text/tokenizer/vocabulary.h"

#include <algorithm>

#include "engine/text/tokenizer/keys.h"
#include "engine/text/tokenizer/tags.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

// Models stop at these whether or not their files say so.
constexpr std::string_view kEndSpellings[] = {
    "</s>",          "<end_of_turn>", "<eos>",      "<|end|>",          "<|end_of_text|>",
    "<|endoftext|>", "<|eom_id|>",    "<|eot_id|>", "<|im_end|>",       "<|fim_pad|>",
    "<|file_sep|>",  "<|repo_name|>", "<turn|>",    "<|tool_response>", "<|observation|>",
    "<|return|>",    "<|call|>"};

}  // namespace

bool is_gemma4(const gguf::Metadata& metadata) {
  const auto model = metadata.string("tokenizer.ggml.model");
  return model == "gemma4" ||
         (model == "llama" && metadata.string("general.architecture") == "gemma4");
}

std::span<const std::string_view> indexable_strings(const gguf::Metadata& metadata,
                                                    std::string_view key) {
  const auto strings = metadata.strings(key);
  if (strings.size() > StringIndex::kMaxSize) {
    fail("{}: {} has {} entries, over the limit of {}", metadata.file_name(), key, strings.size(),
         StringIndex::kMaxSize);
  }
  return strings;
}

StringIndex read_merges(const gguf::Metadata& metadata) {
  constexpr std::string_view key = "tokenizer.ggml.merges";
  if (metadata.find(key) == nullptr) fail("{}: {} is missing", metadata.file_name(), key);
  return StringIndex(indexable_strings(metadata, key));
}

void fail_for_missing_byte(char byte) {
  fail("the text holds the byte 0x{:02X}, and this model has no token for it{}", uint8_t(byte),
       uint8_t(byte) >= 0x80 ? ": is the text UTF-8?" : "");
}

Vocabulary::Vocabulary(const gguf::Metadata& metadata)
    : metadata_(metadata),
      is_exact_(metadata.flag(tokenizer_keys::kExact).value_or(false)),
      spellings_(indexable_strings(metadata, "tokenizer.ggml.tokens")),
      index_(spellings_) {
  if (spellings_.empty()) {
    fail("{}: there is no vocabulary (tokenizer.ggml.tokens)", metadata.file_name());
  }
  read_types();
  find_spelled_ends();
  find_tags();
}

void Vocabulary::read_types() {
  const auto types = metadata_.integers("tokenizer.ggml.token_type");
  if (!types.empty() && types.size() != spellings_.size()) {
    fail("{}: tokenizer.ggml.token_type has {} entries for {} tokens", metadata_.file_name(),
         types.size(), size());
  }
  types_.assign(spellings_.size(), TokenType::Normal);
  std::ranges::transform(types, types_.begin(), [](int64_t type) {
    const bool known = type >= int(TokenType::Normal) && type <= int(TokenType::Byte);
    return known ? TokenType(type) : TokenType::Unused;
  });
}

void Vocabulary::find_spelled_ends() {
  for (const std::string_view text : kEndSpellings) {
    if (text == "</s>" && is_gemma4(metadata_)) continue;        // There it is an HTML tag.
    if (text == "<|end|>" && index_.find("<|call|>")) continue;  // gpt-oss goes on after that.
    const auto token = index_.find(text);
    if (!token || (is_exact_ && !is_special(*token))) continue;
    types_[*token] = TokenType::Control;
    spelled_ends_.push_back(*token);
  }
}

void Vocabulary::find_tags() {
  tags_.resize(spellings_.size());
  for (Token token = 0; token < size(); ++token) {
    // In a token that merges made, square brackets are likelier to be code, such as [i].
    if (is_special(token) || spelling(token).ends_with('>')) {
      tags_[token] = is_shaped_like_a_tag(spelling(token));
    }
  }
}

std::optional<Token> Vocabulary::named(std::string_view role) const {
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
  const auto id = metadata_.integer(key);
  if (!id) return std::nullopt;
  if (*id < 0 || *id >= size()) {
    fail("{}: {} is {}, but there are only {} tokens", metadata_.file_name(), key, *id, size());
  }
  return Token(*id);
}

std::vector<Token> Vocabulary::listed(std::string_view key) const {
  std::vector<Token> tokens;
  for (const int64_t id : metadata_.integers(key)) {
    if (id >= 0 && id < size()) tokens.push_back(Token(id));
  }
  return tokens;
}

std::optional<Token> Vocabulary::find(std::string_view text, Reach reach) const {
  const auto token = index_.find(text);
  return token && is_within(reach, *token) ? token : std::nullopt;
}

std::optional<Token> Vocabulary::find_special(std::string_view text) const {
  const auto token = index_.find(text);
  return token && is_special(*token) ? token : std::nullopt;
}

}  // namespace gannet
