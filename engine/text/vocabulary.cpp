#include "engine/text/vocabulary.h"

#include <algorithm>

#include "kernels/error.h"

namespace gannet {
namespace {

// Models stop at these whether or not their files say so.
constexpr std::string_view kEndSpellings[] = {
    "</s>",          "<end_of_turn>", "<eos>",      "<|end|>",         "<|end_of_text|>",
    "<|endoftext|>", "<|eom_id|>",    "<|eot_id|>", "<|im_end|>",      "<|fim_pad|>",
    "<|file_sep|>",  "<|repo_name|>", "<turn|>",    "<|tool_response>"};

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

Vocabulary::Vocabulary(const gguf::Metadata& metadata)
    : metadata_(metadata),
      spellings_(indexable_strings(metadata, "tokenizer.ggml.tokens")),
      index_(spellings_) {
  if (spellings_.empty()) {
    fail("{}: there is no vocabulary (tokenizer.ggml.tokens)", metadata.file_name());
  }
  read_types();
  find_spelled_ends();
  for (Token token = 0; token < size(); ++token) {
    longest_spelling_ = std::max(longest_spelling_, spelling(token).size());
    if (!is_special(token) || spelling(token).empty()) continue;
    special_sizes_.insert(spelling(token).size());
    special_first_bytes_.set(uint8_t(spelling(token).front()));
  }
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
    if (text == "</s>" && is_gemma4(metadata_)) continue;  // There it is an HTML tag.
    if (const auto token = index_.find(text)) {
      types_[*token] = TokenType::Control;
      spelled_ends_.push_back(*token);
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

std::optional<Token> Vocabulary::find_plain(std::string_view text) const {
  const auto token = index_.find(text);
  return token && !is_control(*token) ? token : std::nullopt;
}

std::optional<Token> Vocabulary::find_special(std::string_view text) const {
  const auto token = index_.find(text);
  return token && is_special(*token) ? token : std::nullopt;
}

std::vector<Vocabulary::Match> Vocabulary::match_special(const MarkedText& text) const {
  const std::string_view bytes = text.bytes();
  std::vector<size_t> starts;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (special_first_bytes_[uint8_t(bytes[i])]) starts.push_back(i);
  }
  std::vector<Match> matches;
  std::vector<bool> taken(bytes.size());
  for (const size_t length : special_sizes_) {
    for (const size_t start : starts) {
      if (start + length > bytes.size()) break;
      // Earlier matches are no shorter, so one that overlaps this covers one of its ends.
      if (taken[start] || taken[start + length - 1]) continue;
      const auto token = index_.find(bytes.substr(start, length));
      if (!token || !is_special(*token)) continue;
      if (is_control(*token) && text.any_quoted(start, length)) continue;
      matches.push_back({start, length, *token});
      std::fill_n(taken.begin() + ptrdiff_t(start), length, true);
    }
  }
  std::ranges::sort(matches, {}, &Match::start);
  return matches;
}

}  // namespace gannet
