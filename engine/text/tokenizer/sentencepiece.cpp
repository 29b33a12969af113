// BPE over characters, with bytes as a fallback. SentencePiece joins them into the token of highest
// score, and Gemma 4 by ranked merges.

#include <array>
#include <charconv>

#include "engine/text/tokenizer/encoding.h"
#include "engine/text/tokenizer/keys.h"
#include "engine/text/tokenizer/pair_merger.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

constexpr std::string_view kSpace = "\u2581";

// Whether a stretch gets a space in front. The `tokenizers` package's schemes, unlike
// SentencePiece, add none where there is one already.
bool needs_space(const Stretch& stretch, std::string_view scheme) {
  if (stretch.text.starts_with(' ') || stretch.text.starts_with(kSpace)) return false;
  return scheme == "always" || (scheme == "first" && stretch.starts_text);
}

class CharacterBpe : public Encoding {
 public:
  CharacterBpe(const Vocabulary& vocabulary, Dialect dialect)
      : vocabulary_(vocabulary),
        dialect_(dialect),
        scheme_(vocabulary.metadata().string(tokenizer_keys::kPrependScheme)),
        unknown_(vocabulary.named("unknown").value_or(0)) {
    const std::string& file = vocabulary.metadata().file_name();
    if (vocabulary.size() < 3) fail("{}: a SentencePiece vocabulary needs at least 3 tokens", file);
    if (scheme_ && scheme_ != "always" && scheme_ != "first" && scheme_ != "never") {
      fail("{}: {} is {:?}, which is not supported", file, tokenizer_keys::kPrependScheme,
           *scheme_);
    }
    for (int byte = 0; byte < 256; ++byte) {
      byte_tokens_[byte] = vocabulary.find(fmt::format("<0x{:02X}>", byte), Reach::Tags);
    }
  }

  std::string decode(Token token) const override {
    std::string text(vocabulary_.spelling(token));
    if (vocabulary_.type(token) == TokenType::Byte && text.size() == 6) {  // <0xXX>
      uint8_t byte = 0;
      std::from_chars(&text[3], &text[5], byte, 16);
      return {char(byte)};
    }
    for (size_t at = 0; (at = text.find(kSpace, at)) != std::string::npos;) {
      text.replace(at, kSpace.size(), " ");
    }
    return text;
  }

 protected:
  // `adds_space` holds unless the file names a scheme.
  void append_merged(const Stretch& stretch, bool adds_space, PairMerger& merger,
                     std::vector<Token>& tokens) const {
    std::string spelled((scheme_ ? needs_space(stretch, *scheme_) : adds_space) ? kSpace : "");
    for (const char& byte : stretch.text) {
      spelled += byte == ' ' ? kSpace : std::string_view(&byte, 1);
    }
    for (const std::string_view symbol : merger.merge(spelled)) {
      append_symbol(symbol, stretch.reach, tokens);
    }
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  // One token if possible, else one for each character, else one for each byte.
  void append_symbol(std::string_view symbol, Reach reach, std::vector<Token>& tokens) const {
    if (const auto token = vocabulary_.find(symbol, reach)) return tokens.push_back(*token);
    for (size_t at = 0; at < symbol.size();) {
      const std::string_view character = symbol.substr(at, utf8::decode(symbol, at).size);
      if (const auto token = vocabulary_.find(character, reach)) {
        tokens.push_back(*token);
      } else {
        for (const char byte : character) tokens.push_back(byte_token(byte));
      }
      at += character.size();
    }
  }

  Token byte_token(char byte) const {
    const std::optional<Token> token = byte_tokens_[uint8_t(byte)];
    if (!token && dialect_ == Dialect::Own) fail_for_missing_byte(byte);
    return token.value_or(unknown_);
  }

  const Vocabulary& vocabulary_;
  Dialect dialect_;
  std::optional<std::string_view> scheme_;
  Token unknown_;
  std::array<std::optional<Token>, 256> byte_tokens_{};
};

class SentencePiece final : public CharacterBpe {
 public:
  SentencePiece(const Vocabulary& vocabulary, Dialect dialect) : CharacterBpe(vocabulary, dialect) {
    const gguf::Metadata& metadata = vocabulary.metadata();
    scores_ = metadata.reals("tokenizer.ggml.scores");
    adds_space_ = metadata.flag("tokenizer.ggml.add_space_prefix").value_or(true);
    if (vocabulary.is_exact()) merges_ = read_merges(metadata);
    if (!scores_.empty() && int(scores_.size()) != vocabulary.size()) {
      fail("{}: tokenizer.ggml.scores has {} entries for {} tokens", metadata.file_name(),
           scores_.size(), vocabulary.size());
    }
  }

  Defaults defaults() const override { return {.adds_bos = true, .bos = 1, .eos = 2}; }

  void encode(const Stretch& stretch, std::vector<Token>& tokens) const override {
    const auto by_score = [&](std::string_view pair, size_t) -> std::optional<double> {
      const auto token = vocabulary().find(pair, stretch.reach);
      if (!token) return std::nullopt;
      return scores_.empty() ? 0 : -scores_[*token];
    };
    PairMerger merger(merges_ ? PairMerger::by_rank(*merges_) : by_score);
    append_merged(stretch, adds_space_, merger, tokens);
  }

 private:
  std::span<const double> scores_;
  std::optional<StringIndex> merges_;  // If the file has them from a tokenizer.json.
  bool adds_space_;
};

class GemmaBpe final : public CharacterBpe {
 public:
  GemmaBpe(const Vocabulary& vocabulary, Dialect dialect)
      : CharacterBpe(vocabulary, dialect), merges_(read_merges(vocabulary.metadata())) {}

  Defaults defaults() const override { return {.bos = 2, .eos = 1, .needs_bos = true}; }

  // Lines are apart from the runs of line breaks between them, which may be one token.
  void encode(const Stretch& stretch, std::vector<Token>& tokens) const override {
    PairMerger merger(PairMerger::by_rank(merges_));
    for (std::string_view text = stretch.text; !text.empty();) {
      const bool breaks = text.front() == '\n';
      const std::string_view run =
          text.substr(0, breaks ? text.find_first_not_of('\n') : text.find('\n'));
      if (const auto whole = breaks ? vocabulary().find(run, stretch.reach) : std::nullopt) {
        tokens.push_back(*whole);
      } else {
        append_merged({.text = run, .reach = stretch.reach}, false, merger, tokens);
      }
      text.remove_prefix(run.size());
    }
  }

 private:
  StringIndex merges_;
};

}  // namespace

std::unique_ptr<Encoding> make_gemma_bpe(const Vocabulary& vocabulary, Dialect dialect) {
  return std::make_unique<GemmaBpe>(vocabulary, dialect);
}

std::unique_ptr<Encoding> make_sentencepiece(const Vocabulary& vocabulary, Dialect dialect) {
  return std::make_unique<SentencePiece>(vocabulary, dialect);
}

}  // namespace gannet
