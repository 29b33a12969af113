#include "engine/text/tokenizer/tokenizer.h"

#include <algorithm>

#include "engine/text/tokenizer/encoding.h"
#include "engine/text/tokenizer/keys.h"
#include "engine/text/tokenizer/pre_tokenizer.h"
#include "engine/text/tokenizer/special_finder.h"
#include "engine/text/tokenizer/tags.h"
#include "engine/text/tokenizer/vocabulary.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

// Positions are 32 bits wide, and spelling a byte can triple it.
constexpr size_t kMaxTextBytes = 1 << 30;
constexpr size_t kMaxTemplateBytes = 1 << 20;  // A longer template is never rendered.

constexpr std::string_view kTurnMarkers[] = {
    "<|im_start|>", "<|start_header_id|>", "<|header_start|>", "<|start_of_role|>",
    "[INST]",       "<start_of_turn>",     "<|turn>",          "<|START_OF_TURN_TOKEN|>",
    "<|user|>",     "<|im_user|>",         "<|start|>",        "<\uFF5CUser\uFF5C>"};

std::unique_ptr<Encoding> make_encoding(const Vocabulary& vocabulary, Dialect dialect) {
  const gguf::Metadata& metadata = vocabulary.metadata();
  const std::string_view model = metadata.string("tokenizer.ggml.model").value_or("");
  if (model != "gpt2" && model != "gemma4" && model != "llama") {
    fail("{}: the tokenizer {:?} is not supported", metadata.file_name(), model);
  }
  tokenizer_keys::check(metadata);
  if (model == "llama" && !is_gemma4(metadata)) return make_sentencepiece(vocabulary, dialect);
  if (metadata.string(tokenizer_keys::kPrependScheme).value_or("never") != "never") {
    fail("{}: {} is not supported with the tokenizer {}", metadata.file_name(),
         tokenizer_keys::kPrependScheme, model);
  }
  return model == "gpt2" ? make_byte_bpe(vocabulary, dialect) : make_gemma_bpe(vocabulary, dialect);
}

// Goes through a text in order: each special token is appended, and each stretch between them is
// handed to `on_stretch` as a start and a size.
template <typename OnStretch>
void append_around(std::span<const SpecialFinder::Match> matches, size_t text_size,
                   std::vector<Token>& tokens, OnStretch on_stretch) {
  size_t at = 0;
  for (const auto& [start, size, token] : matches) {
    if (start > at) on_stretch(at, start - at);
    tokens.push_back(token);
    at = start + size;
  }
  if (at < text_size) on_stretch(at, text_size - at);
}

}  // namespace

Tokenizer::Tokenizer(const gguf::Metadata& metadata, Dialect dialect)
    : vocabulary_(std::make_unique<Vocabulary>(metadata)),
      specials_(std::make_unique<SpecialFinder>(*vocabulary_)),
      encoding_(make_encoding(*vocabulary_, dialect)),
      bos_(vocabulary_->named("bos")),
      eos_(vocabulary_->named("eos")),
      suppressed_tokens_(vocabulary_->listed(tokenizer_keys::kSuppressed)) {
  const Encoding::Defaults defaults = encoding_->defaults();
  if (!bos_) bos_ = defaults.bos;
  if (!eos_) eos_ = defaults.eos;
  adds_bos_ = bos_ && (defaults.needs_bos ||
                       metadata.flag("tokenizer.ggml.add_bos_token").value_or(defaults.adds_bos));
  adds_eos_ = eos_ && metadata.flag("tokenizer.ggml.add_eos_token").value_or(false);
  uses_nfc_ = metadata.flag(tokenizer_keys::kNfc)
                  .value_or(dialect == Dialect::Own && is_known_to_use_nfc(*vocabulary_));
  find_end_tokens();
  find_unshaped_tags();
  for (Token token = 0; token < size(); ++token) {
    if (vocabulary_->spelling(token).size() <= longest_piece_) continue;  // No piece is longer.
    longest_piece_ = std::max(longest_piece_, piece(token, true).size());
  }
}

void Tokenizer::find_end_tokens() {
  end_tokens_ = vocabulary_->listed(tokenizer_keys::kEnds);
  std::ranges::copy(vocabulary_->spelled_ends(), std::back_inserter(end_tokens_));
  for (const auto& token : {eos_, vocabulary_->named("eot"), vocabulary_->named("eom")}) {
    if (token) end_tokens_.push_back(*token);
  }
  std::ranges::sort(end_tokens_);
  end_tokens_.erase(std::unique(end_tokens_.begin(), end_tokens_.end()), end_tokens_.end());
}

// Whatever its shape, a user-defined token is a tag if it starts or ends a text, or if the model's
// template writes it.
void Tokenizer::find_unshaped_tags() {
  for (Token token = 0; token < size(); ++token) {
    if (vocabulary_->is_special(token) && (token == bos_ || is_end(token))) {
      vocabulary_->mark_as_tag(token);
    }
  }
  const auto source = vocabulary_->metadata().string("tokenizer.chat_template").value_or("");
  const MarkedText text(source.substr(0, kMaxTemplateBytes));
  for (const auto& match : specials_->find(text, Reach::Tags)) {
    if (may_be_a_tag(vocabulary_->spelling(match.token))) vocabulary_->mark_as_tag(match.token);
  }
}

Tokenizer::~Tokenizer() = default;

int Tokenizer::size() const { return vocabulary_->size(); }

bool Tokenizer::is_end(Token token) const { return std::ranges::binary_search(end_tokens_, token); }

bool Tokenizer::has_chat_tokens() const {
  return std::ranges::any_of(
      kTurnMarkers, [&](std::string_view marker) { return find_special(marker).has_value(); });
}

std::optional<Token> Tokenizer::find_special(std::string_view spelling) const {
  return vocabulary_->find_special(spelling);
}

size_t Tokenizer::fewest_tokens(std::string_view text) const {
  // Counted in quarters of a byte: NFC shrinks text outside ASCII, but never to under a quarter.
  size_t quarters = 0;
  if (specials_->takes_spaces()) {
    for (size_t at = 0; at < text.size();) {
      const auto [code, size] = utf8::decode(text, at);
      if (!utf8::is_space(code)) quarters += size;
      at += size;
    }
  } else {
    for (const char byte : text) quarters += uint8_t(byte) < 0x80 ? 4 : 1;
  }
  return quarters / 4 / longest_piece_;
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  std::vector<Token> tokens =
      encode_as_written(MarkedText(text, !options.parse_special), Reach::Tags);
  if (options.add_special) {
    if (adds_bos_ && (tokens.empty() || tokens.front() != bos_)) {
      tokens.insert(tokens.begin(), *bos_);
    }
    if (adds_eos_) tokens.push_back(*eos_);
  }
  return tokens;
}

std::vector<Token> Tokenizer::encode(const MarkedText& text) const {
  std::vector<Token> tokens = encode_as_written(text, Reach::Words);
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

std::vector<Token> Tokenizer::encode_as_written(const MarkedText& text, Reach quoted_reach) const {
  if (text.size() > kMaxTextBytes) fail("cannot tokenize over 1 GiB of text at once");
  const std::string_view bytes = text.bytes();
  std::vector<Token> tokens;
  append_around(specials_->find(text, quoted_reach), bytes.size(), tokens,
                [&](size_t start, size_t size) {
                  const Reach reach = text.any_quoted(start, size) ? quoted_reach : Reach::Tags;
                  append_stretch({bytes.substr(start, size), start == 0, reach}, tokens);
                });
  return tokens;
}

void Tokenizer::append_stretch(const Stretch& stretch, std::vector<Token>& tokens) const {
  const std::string normalized = uses_nfc_ ? utf8::to_nfc(stretch.text) : "";
  if (!uses_nfc_ || normalized == stretch.text) return encoding_->encode(stretch, tokens);
  // Composing may have spelled a user-defined word.
  const std::string_view bytes = normalized;
  append_around(
      specials_->find(MarkedText(bytes, true), stretch.reach), bytes.size(), tokens,
      [&](size_t start, size_t size) {
        const bool starts_text = stretch.starts_text && start == 0;
        encoding_->encode({bytes.substr(start, size), starts_text, stretch.reach}, tokens);
      });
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
