#pragma once

#include <string_view>

#include "engine/files/gguf/metadata.h"

namespace gannet::tokenizer_keys {

// The keys under `tokenizer.gannet.` hold what a tokenizer.json says and GGUF has no place for.

// True if the keys describe a tokenizer.json in full. Text is then encoded as the `tokenizers`
// package does it: by ranked merges also under `llama`, and with the leftmost of two special tokens
// that overlap. Nothing is assumed from a name or a spelling.
constexpr std::string_view kExact = "tokenizer.gannet.exact";
// Whether a word that is a token skips the merges, whatever is usual for the pre-tokenizer.
constexpr std::string_view kWholeWords = "tokenizer.gannet.ignore_merges";
// The special tokens that take the white space before them, and after them.
constexpr std::string_view kTakeSpaceBefore = "tokenizer.gannet.lstrip_tokens";
constexpr std::string_view kTakeSpaceAfter = "tokenizer.gannet.rstrip_tokens";
// The special tokens that are looked for after the others, in normalized text.
constexpr std::string_view kFoundLast = "tokenizer.gannet.normalized_tokens";

constexpr std::string_view kNfc = "tokenizer.ggml.normalizer.nfc";
constexpr std::string_view kPrependScheme = "tokenizer.ggml.metaspace.prepend_scheme";
constexpr std::string_view kEnds = "tokenizer.ggml.eos_token_ids";  // Ollama's name.
constexpr std::string_view kSuppressed = "tokenizer.ggml.suppress_tokens";

// Throws for a `tokenizer.` key that gannet does not obey and that may change the ids.
void check(const gguf::Metadata& metadata);

}  // namespace gannet::tokenizer_keys
