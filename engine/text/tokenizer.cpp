#include "engine/text/tokenizer.h"

#include <algorithm>

#include "engine/text/encoding.h"
#include "engine/text/vocabulary.h"
#include "kernels/error.h"

namespace gannet {
namespace {

// Positions are 32 bits wide, and spelling a byte can triple it.
constexpr size_t kMaxTextBytes = 1 << 30;

constexpr std::string_view kTurnMarkers[] = {
    "<|im_start|>", "<|start_header_id|>", "<|header_start|>", "<|start_of_role|>",
    "[INST]",       "<start_of_turn>",     "<|turn>",          "<|START_OF_TURN_TOKEN|>",
    "<|user|>",     "<|im_user|>",         "<|start|>",        "<\uFF5CUser\uFF5C>"};

std::unique_ptr<Encoding> make_encoding(const gguf::Metadata& metadata,
                                        const Vocabulary& vocabulary) {
  const std::string_view model = metadata.string("tokenizer.ggml.model").value_or("");
  if (model == "gpt2") return make_byte_bpe(metadata, vocabulary);
  if (is_gemma4(metadata)) return make_gemma_bpe(metadata, vocabulary);
  if (model == "llama") return make_sentencepiece(metadata, vocabulary);
  fail("{}: the tokenizer {:?} is not supported", metadata.file_name(), model);
}

}  // namespace

Tokenizer::Tokenizer(const gguf::Metadata& metadata)
    : vocabulary_(std::make_unique<Vocabulary>(metadata)),
      encoding_(make_encoding(metadata, *vocabulary_)),
      bos_(vocabulary_->named("bos")),
      eos_(vocabulary_->named("eos")) {
  const Encoding::Defaults defaults = encoding_->defaults();
  if (!bos_) bos_ = defaults.bos;
  if (!eos_) eos_ = defaults.eos;
  adds_bos_ = bos_ && (defaults.needs_bos ||
                       metadata.flag("tokenizer.ggml.add_bos_token").value_or(defaults.adds_bos));
  adds_eos_ = eos_ && metadata.flag("tokenizer.ggml.add_eos_token").value_or(false);

  end_tokens_ = vocabulary_->spelled_ends();
  for (const auto& token : {eos_, vocabulary_->named("eot"), vocabulary_->named("eom")}) {
    if (token && !is_end(*token)) end_tokens_.push_back(*token);
  }
  for (const int64_t id : metadata.integers("tokenizer.ggml.suppress_tokens")) {
    if (id >= 0 && id < size()) suppressed_tokens_.push_back(Token(id));
  }
}

Tokenizer::~Tokenizer() = default;

int Tokenizer::size() const { return vocabulary_->size(); }

bool Tokenizer::is_end(Token token) const { return std::ranges::count(end_tokens(), token) > 0; }

bool Tokenizer::has_chat_tokens() const {
  return std::ranges::any_of(
      kTurnMarkers, [&](std::string_view marker) { return find_special(marker).has_value(); });
}

std::optional<Token> Tokenizer::find_special(std::string_view spelling) const {
  return vocabulary_->find_special(spelling);
}

size_t Tokenizer::fewest_tokens(std::string_view text) const {
  return text.size() / vocabulary_->longest_spelling();
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Token> tokens = encode_as_written(MarkedText(text, !options.parse_special));
  if (options.add_special) {
    if (adds_bos_ && (tokens.empty() || tokens.front() != bos_)) {
      tokens.insert(tokens.begin(), *bos_);
    }
    if (adds_eos_) tokens.push_back(*eos_);
  }
  return tokens;
}

std::vector<Token> Tokenizer::encode(const MarkedText& text) const {
  std::vector<Token> tokens = encode_as_written(text);
  // A carelessly indented template writes white space before its BOS.
  const auto first = std::ranges::find_if(tokens, [&](Token token) {
    return piece(token, true).find_first_not_of(" \t\n") != std::string::npos;
  });
  const auto after_bos = std::find_if(first, tokens.end(), [&](Token t) { return t != bos_; });
  if (after_bos != first) {
    tokens.erase(first + 1, after_bos);
  } else if (adds_bos_) {
    tokens.insert(tokens.begin(), *bos_);
  }
  return tokens;
}

std::vector<Token> Tokenizer::encode_as_written(const MarkedText& text) const {
  if (text.size() > kMaxTextBytes) fail("cannot tokenize over 1 GiB of text at once");
  const std::string_view bytes = text.bytes();
  std::vector<Token> tokens;
  size_t at = 0;
  for (const auto& [start, length, token] : vocabulary_->match_special(text)) {
    if (start > at) encoding_->encode(bytes.substr(at, start - at), tokens);
    tokens.push_back(token);
    at = start + length;
  }
  if (at < bytes.size()) encoding_->encode(bytes.substr(at), tokens);
  return tokens;
}

std::string Tokenizer::piece(Token token, bool show_special) const {
  if (token < 0 || token >= size()) return "";
  const TokenType type = vocabulary_->type(token);
  if (type == TokenType::Normal || type == TokenType::Byte) return encoding_->decode(token);
  const bool shown =
      type == TokenType::UserDefined || (show_special && vocabulary_->is_control(token));
  return std::string(shown ? vocabulary_->spelling(token) : "");
}

}  // namespace gannet
