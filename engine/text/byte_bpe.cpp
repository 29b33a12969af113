// Byte-level BPE: a pattern cuts the text into words, and ranked merges join each word's bytes.

#include <algorithm>
#include <array>

#include "engine/text/encoding.h"
#include "engine/text/pair_merger.h"
#include "engine/text/utf8.h"
#include "engine/text/word_splitter.h"
#include "kernels/error.h"

namespace gannet {
namespace {

// The patterns are the models' own, put together from the parts that they share. {s} is Unicode's
// white space, which PCRE2's \s is not quite.
constexpr std::string_view kPatternParts[][2] = {
    {"{contraction}", R"('(?:[sStTmMdD]|[rRvV][eE]|[lL][lL]))"},
    {"{lead}", R"([^\r\n\p{L}\p{N}]?)"},
    {"{signs}", R"( ?[^{s}\p{L}\p{N}]+)"},
    {"{breaks}", R"([{s}]*[\r\n]+)"},
    {"{spaces}", R"([{s}]+(?![^{s}])|[{s}]+)"},
    // Like llama.cpp, and unlike Mistral's own tokenizer, these know only ASCII's letter cases.
    {"{upper}", R"([^\P{L}a-z])"},
    {"{lower}", R"([^\P{L}A-Z])"},
    {"{s}", R"(\t-\r\x{85}\p{Z})"},
};
constexpr std::string_view kGpt2 = R"('(?:[stmd]|[rv]e|ll)| ?\p{L}+| ?\p{N}+|{signs}|{spaces})";
constexpr std::string_view kLlama3 =
    R"({contraction}|{lead}\p{L}+|\p{N}{1,3}|{signs}[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kQwen2 =
    R"({contraction}|{lead}\p{L}+|\p{N}|{signs}[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kQwen35 =
    R"({contraction}|{lead}[\p{L}\p{M}]+|\p{N}| ?[^{s}\p{L}\p{M}\p{N}]+[\r\n]*|{breaks}|{spaces})";
constexpr std::string_view kTekken =
    R"({lead}{upper}*{lower}+|{lead}{upper}+{lower}*|\p{N}|{signs}[\r\n/]*|{breaks}|{spaces})";

struct PreTokenizer {
  std::array<std::string_view, 5> names;     // Values of `tokenizer.ggml.pre`.
  std::array<std::string_view, 2> patterns;  // The second cuts up the words of the first.
  bool prefers_whole_words = false;          // A word that is a token skips the merges.
  bool adds_bos = false;
};

constexpr PreTokenizer kPreTokenizers[] = {
    {{"llama-bpe", "llama3", "llama-v3", "lfm2", "falcon3"}, {kLlama3}, true, true},
    {{"glm4", "smaug-bpe"}, {kLlama3}},
    {{"qwen2", "deepseek-r1-qwen"}, {kQwen2}},
    {{"qwen35"}, {kQwen35}},
    {{"smollm"}, {R"(\p{N})", kGpt2}},
    {{"gpt-2"}, {kGpt2}},
    {{"tekken"}, {kTekken}, true, true},
};

const PreTokenizer& find_pre_tokenizer(const gguf::Metadata& metadata) {
  const std::string_view name = metadata.string("tokenizer.ggml.pre").value_or("");
  if (name.empty()) {
    fail("{}: tokenizer.ggml.pre is missing, so the file is too old: convert the model again",
         metadata.file_name());
  }
  for (const PreTokenizer& pre : kPreTokenizers) {
    if (std::ranges::count(pre.names, name) > 0) return pre;
  }
  fail("{}: the pre-tokenizer {:?} is not supported", metadata.file_name(), name);
}

std::string expand(std::string_view pattern) {
  std::string result(pattern);
  for (const auto& [name, part] : kPatternParts) {
    for (size_t at = 0; (at = result.find(name, at)) != std::string::npos;) {
      result.replace(at, name.size(), part);
    }
  }
  return result;
}

class ByteBpe final : public Encoding {
 public:
  ByteBpe(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        pre_(find_pre_tokenizer(metadata)),
        merges_(read_merges(metadata)) {
    for (const std::string_view pattern : pre_.patterns) {
      if (!pattern.empty()) splitters_.emplace_back(expand(pattern));
    }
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

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    std::vector<std::string_view> words = {text};
    for (const WordSplitter& splitter : splitters_) words = splitter.split(words);

    PairMerger merger(PairMerger::by_rank(merges_));
    std::string spelled;
    for (const std::string_view word : words) {
      spelled.clear();
      for (const char byte : word) spelled += spellings_[uint8_t(byte)];
      if (pre_.prefers_whole_words && append_token(spelled, tokens)) continue;
      for (const std::string_view symbol : merger.merge(spelled)) {
        if (!append_token(symbol, tokens)) append_bytes(symbol, tokens);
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
  bool append_token(std::string_view spelling, std::vector<Token>& tokens) const {
    const auto token = vocabulary_.find_plain(spelling);
    if (token) tokens.push_back(*token);
    return token.has_value();
  }

  // A byte that has no token is dropped, as the models' own tokenizers drop it.
  void append_bytes(std::string_view spelling, std::vector<Token>& tokens) const {
    for (size_t at = 0, size = 0; at < spelling.size(); at += size) {
      size = utf8::decode(spelling, at).size;
      append_token(spelling.substr(at, size), tokens);
    }
  }

  const Vocabulary& vocabulary_;
  const PreTokenizer& pre_;
  StringIndex merges_;
  std::vector<WordSplitter> splitters_;
  std::array<std::string, 256> spellings_;  // By byte.
  std::array<int, 256 + 68> bytes_{};       // By code point; -1 if it spells none.
};

}  // namespace

std::unique_ptr<Encoding> make_byte_bpe(const gguf::Metadata& metadata,
                                        const Vocabulary& vocabulary) {
  return std::make_unique<ByteBpe>(metadata, vocabulary);
}

}  // namespace gannet
