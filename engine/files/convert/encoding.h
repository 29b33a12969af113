#pragma once

#include <string_view>

#include "engine/files/convert/tokens.h"

namespace gannet::convert {

// Sets the keys for tokenizer.json's normalizer, pre-tokenizer and model. Throws for any step or
// option that the keys cannot express.
void convert_encoding(const TokenizerFiles& files, const Tokens& tokens,
                      std::string_view architecture, gguf::Writer& writer);

}  // namespace gannet::convert
