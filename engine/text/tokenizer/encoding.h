#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/gguf/metadata.h"
#include "engine/text/tokenizer/dialect.h"
#include "engine/text/tokenizer/vocabulary.h"

namespace gannet {

// The text between two special tokens. It is never empty.
struct Stretch {
  std::string_view text;
  bool starts_text = false;  // No special token comes before it.
  Reach reach = Reach::Tags;
};

// One kind of tokenizer: how text that holds no special token maps to tokens, and back.
class Encoding {
 public:
  // What holds where the file is silent.
  struct Defaults {
    bool adds_bos = false;
    std::optional<Token> bos, eos;
    bool needs_bos = false;  // Whatever the file says.
  };

  virtual ~Encoding() = default;
  virtual Defaults defaults() const = 0;
  virtual void encode(const Stretch& stretch, std::vector<Token>& tokens) const = 0;  // Appends.
  virtual std::string decode(Token token) const = 0;  // Of a normal or byte token.
};

// The vocabulary must outlive the result.
std::unique_ptr<Encoding> make_byte_bpe(const Vocabulary& vocabulary, Dialect dialect);
std::unique_ptr<Encoding> make_sentencepiece(const Vocabulary& vocabulary, Dialect dialect);
std::unique_ptr<Encoding> make_gemma_bpe(const Vocabulary& vocabulary, Dialect dialect);

}  // namespace gannet
