#include "engine/text/tokenizer/keys.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace gannet::tokenizer_keys {
namespace {

constexpr std::string_view kObeyed[] = {kExact,
                                        kWholeWords,
                                        kTakeSpaceBefore,
                                        kTakeSpaceAfter,
                                        kFoundLast,
                                        kNfc,
                                        kPrependScheme,
                                        kEnds,
                                        kSuppressed,
                                        "tokenizer.ggml.model",
                                        "tokenizer.ggml.pre",
                                        "tokenizer.ggml.tokens",
                                        "tokenizer.ggml.token_type",
                                        "tokenizer.ggml.scores",
                                        "tokenizer.ggml.merges",
                                        "tokenizer.ggml.add_space_prefix"};

// These repeat other keys, or are about decoding or about pairs of texts.
constexpr std::string_view kHarmless[] = {
    "tokenizer.huggingface.json", "tokenizer.ggml.added_tokens", "tokenizer.ggml.clean_spaces",
    "tokenizer.ggml.token_type_count", "tokenizer.ggml.vocab_size"};

// Such as `mask_token_id` or `add_sep_token`. Of all roles, only BOS and EOS are added to a text.
bool is_about_a_role(std::string_view key) {
  return key.ends_with("_token") || key.ends_with("_token_id") || key.ends_with("_token_ids");
}

bool asks_for_nothing(const gguf::Value& value) {
  const auto* numbers = std::get_if<std::vector<int64_t>>(&value.elements);
  if (value.type == gguf::ValueType::Bool && numbers && *numbers == std::vector<int64_t>{0}) {
    return true;
  }
  return std::visit([](const auto& elements) { return elements.empty(); }, value.elements);
}

}  // namespace

void check(const gguf::Metadata& metadata) {
  for (const auto& [key, value] : metadata.entries()) {
    if (!key.starts_with("tokenizer.") || key.starts_with("tokenizer.chat_template")) continue;
    if (std::ranges::count(kObeyed, key) > 0 || std::ranges::count(kHarmless, key) > 0) continue;
    if (is_about_a_role(key) || asks_for_nothing(value)) continue;
    fail("{}: the key {:?} may change how text becomes tokens, and is not supported",
         metadata.file_name(), key);
  }
}

}  // namespace gannet::tokenizer_keys
