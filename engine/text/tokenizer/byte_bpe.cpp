// Byte-level BPE: a pattern cuts the text into words, and ranked merges join each word's bytes.

#include <array>

#include "engine/text/tokenizer/encoding.h"
#include "engine/text/tokenizer/pair_merger.h"
#include "engine/text/tokenizer/pre_tokenizer.h"
#include "engine/text/tokenizer/word_splitter.h"
#include "engine/text/utf8.h"

namespace gannet {
namespace {

class ByteBpe final : public Encoding {
 public:
  ByteBpe(const Vocabulary& vocabulary, Dialect dialect)
      : vocabulary_(vocabulary),
        dialect_(dialect),
        pre_(find_pre_tokenizer(vocabulary, dialect)),
        merges_(read_merges(vocabulary.metadata())),
        splitters_(pre_.patterns.begin(), pre_.patterns.end()) {
    // A visible Latin-1 byte is spelled as itself; the others, in order, from U+0100 on.
    bytes_.fill(-1);
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
      const int code = visible ? byte : spare++;
      spellings_[byte] = utf8::encode(code);
      bytes_[code] = byte;
    }
  }

  Defaults defaults() const override { return {.adds_bos = pre_.adds_bos}; }

  void encode(const Stretch& stretch, std::vector<Token>& tokens) const override {
    std::vector<std::string_view> words = {stretch.text};
    for (const WordSplitter& splitter : splitters_) words = splitter.split(words);

    PairMerger merger(PairMerger::by_rank(merges_));
    std::string spelled;
    for (const std::string_view word : words) {
      spelled.clear();
      for (const char byte : word) spelled += spellings_[uint8_t(byte)];
      if (pre_.prefers_whole_words && append_token(spelled, stretch.reach, tokens)) continue;
      for (const std::string_view symbol : merger.merge(spelled)) {
        if (!append_token(symbol, stretch.reach, tokens))
          append_bytes(symbol, stretch.reach, tokens);
      }
    }
  }

  std::string decode(Token token) const override {
    const std::string_view spelling = vocabulary_.spelling(token);
    std::string text;
    for (size_t at = 0; at < spelling.size();) {
      const auto [code, size] = utf8::decode(spelling, at);
      if (size_t(code) < bytes_.size() && bytes_[code] >= 0) {
        text += char(bytes_[code]);
      } else {
        text += spelling.substr(at, size);
      }
      at += size;
    }
    return text;
  }

 private:
  bool append_token(std::string_view spelling, Reach reach, std::vector<Token>& tokens) const {
    const auto token = vocabulary_.find(spelling, reach);
    if (token) tokens.push_back(*token);
    return token.has_value();
  }

  // llama.cpp drops a byte that has no token.
  void append_bytes(std::string_view spelling, Reach reach, std::vector<Token>& tokens) const {
    for (size_t at = 0; at < spelling.size();) {
      const auto [code, size] = utf8::decode(spelling, at);
      if (!append_token(spelling.substr(at, size), reach, tokens) && dialect_ == Dialect::Own) {
        fail_for_missing_byte(char(bytes_[code]));
      }
      at += size;
    }
  }

  const Vocabulary& vocabulary_;
  Dialect dialect_;
  PreTokenizer pre_;
  StringIndex merges_;
  std::vector<WordSplitter> splitters_;
  std::array<std::string, 256> spellings_;  // By byte.
  std::array<int, 256 + 68> bytes_{};       // By code point; -1 if it spells none.
};

}  // namespace

std::unique_ptr<Encoding> make_byte_bpe(const Vocabulary& vocabulary, Dialect dialect) {
  return std::make_unique<ByteBpe>(vocabulary, dialect);
}

}  // namespace gannet
