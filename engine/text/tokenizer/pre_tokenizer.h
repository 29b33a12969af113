#pragma once

#include <string>
#include <vector>

#include "engine/text/tokenizer/dialect.h"
#include "engine/text/tokenizer/vocabulary.h"

namespace gannet {

// How byte BPE cuts text into words, which a file names in `tokenizer.ggml.pre`.
struct PreTokenizer {
  std::vector<std::string> patterns;  // For PCRE2. Each cuts up the words of the one before.
  bool prefers_whole_words = false;   // A word that is a token skips the merges.
  bool adds_bos = false;
};

// Throws if the name is unknown, or if the file has none and nothing else in it settles the matter.
PreTokenizer find_pre_tokenizer(const Vocabulary& vocabulary, Dialect dialect);

// Whether this is a well-known vocabulary whose own tokenizer normalizes text to NFC.
bool is_known_to_use_nfc(const Vocabulary& vocabulary);

}  // namespace gannet
