// BPE over characters, with bytes as a fallback. SentencePiece joins them into the token of highest
// score, and Gemma 4 by ranked merges.

#include <array>
#include <charconv>

#include "engine/text/encoding.h"
#include "engine/text/pair_merger.h"
#include "kernels/error.h"

namespace gannet {
namespace {

constexpr std::string_view kSpace = "\u2581";

class CharacterBpe : public Encoding {
 public:
  CharacterBpe(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary) {
    if (vocabulary.size() < 3) {
      fail("{}: a SentencePiece vocabulary needs at least 3 tokens", metadata.file_name());
    }
    const Token unknown = vocabulary.named("unknown").value_or(0);
    for (int byte = 0; byte < 256; ++byte) {
      byte_tokens_[byte] = vocabulary.find_plain(fmt::format("<0x{:02X}>", byte)).value_or(unknown);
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
  void append_merged(std::string_view text, bool adds_space, PairMerger& merger,
                     std::vector<Token>& tokens) const {
    std::string spelled(adds_space ? kSpace : "");
    for (const char& byte : text) spelled += byte == ' ' ? kSpace : std::string_view(&byte, 1);
    for (const std::string_view symbol : merger.merge(spelled)) {
      if (const auto token = vocabulary_.find_plain(symbol)) {
        tokens.push_back(*token);
      } else {
        for (const char byte : symbol) tokens.push_back(byte_tokens_[uint8_t(byte)]);
      }
    }
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  const Vocabulary& vocabulary_;
  std::array<Token, 256> byte_tokens_{};
};

class SentencePiece final : public CharacterBpe {
 public:
  SentencePiece(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : CharacterBpe(metadata, vocabulary),
        scores_(metadata.reals("tokenizer.ggml.scores")),
        adds_space_(metadata.flag("tokenizer.ggml.add_space_prefix").value_or(true)) {
    if (!scores_.empty() && int(scores_.size()) != vocabulary.size()) {
      fail("{}: tokenizer.ggml.scores has {} entries for {} tokens", metadata.file_name(),
           scores_.size(), vocabulary.size());
    }
  }

  Defaults defaults() const override { return {.adds_bos = true, .bos = 1, .eos = 2}; }

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    PairMerger merger([&](std::string_view pair, size_t) -> std::optional<double> {
      const auto token = vocabulary().find_plain(pair);
      if (!token) return std::nullopt;
      return scores_.empty() ? 0 : -scores_[*token];
    });
    append_merged(text, adds_space_, merger, tokens);
  }

 private:
  std::span<const double> scores_;
  bool adds_space_;
};

class GemmaBpe final : public CharacterBpe {
 public:
  GemmaBpe(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : CharacterBpe(metadata, vocabulary), merges_(read_merges(metadata)) {}

  Defaults defaults() const override { return {.bos = 2, .eos = 1, .needs_bos = true}; }

  // Lines are apart from the runs of line breaks between them, which may be one token.
  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    PairMerger merger(PairMerger::by_rank(merges_));
    while (!text.empty()) {
      const bool breaks = text.front() == '\n';
      const std::string_view run =
          text.substr(0, breaks ? text.find_first_not_of('\n') : text.find('\n'));
      if (const auto whole = breaks ? vocabulary().find_plain(run) : std::nullopt) {
        tokens.push_back(*whole);
      } else {
        append_merged(run, false, merger, tokens);
      }
      text.remove_prefix(run.size());
    }
  }

 private:
  StringIndex merges_;
};

}  // namespace

std::unique_ptr<Encoding> make_gemma_bpe(const gguf::Metadata& metadata,
                                         const Vocabulary& vocabulary) {
  return std::make_unique<GemmaBpe>(metadata, vocabulary);
}

std::unique_ptr<Encoding> make_sentencepiece(const gguf::Metadata& metadata,
                                             const Vocabulary& vocabulary) {
  return std::make_unique<SentencePiece>(metadata, vocabulary);
}

}  // namespace gannet
