#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/gguf/metadata.h"
#include "engine/text/marked_text.h"
#include "engine/text/tokenizer/dialect.h"
#include "kernels/device.h"

namespace gannet {

class Encoding;
class SpecialFinder;
class Vocabulary;
enum class Reach : uint8_t;
struct Stretch;

struct EncodeOptions {
  bool add_special = false;    // Add BOS and EOS, each if the model asks for it.
  bool parse_special = false;  // Read spellings such as <|im_start|> as control tokens.
};

// Turns text into a model's tokens and back. It points into `metadata`, which must outlive it.
class Tokenizer {
 public:
  // Throws for a tokenizer, or a `tokenizer.` key, that it cannot obey.
  explicit Tokenizer(const gguf::Metadata& metadata, Dialect dialect = Dialect::Own);
  ~Tokenizer();

  int size() const;
  std::optional<Token> bos() const { return bos_; }
  std::optional<Token> eos() const { return eos_; }
  bool adds_bos() const { return adds_bos_; }
  // Each of these ends a generation.
  std::span<const Token> end_tokens() const { return end_tokens_; }
  bool is_end(Token token) const;
  // The model's makers ask that these are never sampled.
  std::span<const Token> suppressed_tokens() const { return suppressed_tokens_; }
  // Whether the vocabulary has a token that starts a turn, such as <|im_start|> or [INST].
  bool has_chat_tokens() const;
  // The control or user-defined token that is spelled exactly so.
  std::optional<Token> find_special(std::string_view spelling) const;

  // In the model's own dialect, `text` never gives fewer tokens. This is far quicker than encoding.
  size_t fewest_tokens(std::string_view text) const;

  // Takes any bytes, but in the model's own dialect throws for one that has no token.
  // The result never has two BOS at its start because one was added.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;
  // For a rendered chat: no quoted byte is part of a control token or a tag. It adds only BOS.
  std::vector<Token> encode(const MarkedText& text) const;

  // The bytes that a token stands for, which may start or end inside a UTF-8 character. A control
  // token gives its spelling if `show_special`, and otherwise nothing, as does an unknown id.
  std::string piece(Token token, bool show_special = false) const;

 private:
  void find_end_tokens();
  void find_unshaped_tags();
  std::vector<Token> encode_as_written(const MarkedText& text, Reach quoted_reach) const;
  void append_stretch(const Stretch& stretch, std::vector<Token>& tokens) const;

  std::unique_ptr<Vocabulary> vocabulary_;
  std::unique_ptr<const SpecialFinder> specials_;
  std::unique_ptr<const Encoding> encoding_;
  std::optional<Token> bos_, eos_;
  std::vector<Token> end_tokens_, suppressed_tokens_;
  bool adds_bos_ = false;
  bool adds_eos_ = false;
  bool uses_nfc_ = false;
  size_t longest_piece_ = 1;  // In bytes.
};

}  // namespace gannet
