#include "engine/text/grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <limits>
#include <map>

#include "kernels/base/error.h"

namespace gannet {
namespace {

using grammar::Recognizer;

using Bits = std::vector<uint64_t>;  // One for each token.

constexpr size_t kMaxMasks = 512;
constexpr size_t kKeptBetweenReplies = 32 << 20;  // Bytes of the recognizer's states.
constexpr int kShortPiece = 16;                   // Bytes. About one piece in a hundred is longer.

void allow(Bits& bits, Token token, bool allowed) {
  bits[token / 64] |= uint64_t(allowed) << (token % 64);
}

// Tokens' bytes, grouped by the first, so that a state that refuses that byte skips them all.
class Pieces {
 public:
  void add(Token token, std::string_view piece) {
    Group& group = groups_[uint8_t(piece.front())];
    group.entries.push_back({token, uint32_t(piece.size() - 1)});
    group.bytes += piece.substr(1);
  }

  void allow_those_that_fit(Recognizer& recognizer, Recognizer::State state, Bits& bits) const {
    for (size_t first = 0; first < groups_.size(); ++first) {
      if (groups_[first].entries.empty()) continue;
      const Recognizer::State inside = recognizer.after(state, std::string(1, char(first)));
      if (inside == Recognizer::kRejected) continue;
      const char* rest = groups_[first].bytes.data();
      for (const auto& [token, size] : groups_[first].entries) {
        allow(bits, token, recognizer.after(inside, {rest, size}) != Recognizer::kRejected);
        rest += size;
      }
    }
  }

 private:
  struct Group {
    struct Entry {
      Token token;
      uint32_t size;
    };
    std::vector<Entry> entries;
    std::string bytes;  // End to end, each without its first.
  };
  std::array<Group, 256> groups_;
};

Recognizer compile(const Tokenizer& tokenizer, std::string_view gbnf,
                   const std::atomic<bool>* cancel, size_t most_moves) {
  try {
    return Recognizer(grammar::Network(grammar::parse_gbnf(gbnf, tokenizer)), most_moves, cancel);
  } catch (const Error& error) {
    fail("cannot use the grammar: {}", error.what());
  }
}

}  // namespace

class Constraint::State {
 public:
  State(const Tokenizer& tokenizer, Recognizer recognizer)
      : tokenizer_(tokenizer), recognizer_(std::move(recognizer)) {}

  bool names(Token token) const { return recognizer_.named_tokens().contains(token); }

  Recognizer::State after(Token token) {
    recognizer_.stop_if_cancelled();
    const bool is_end = tokenizer_.is_end(token);
    if (is_end && recognizer_.is_complete(current_)) return current_;
    const std::string piece = is_end ? "" : tokenizer_.piece(token);
    if (piece.empty() && !names(token)) return Recognizer::kRejected;
    const bool has_text = !piece.empty();
    const Recognizer::State whole = recognizer_.after_token(current_, token, has_text);
    if (is_end && !recognizer_.is_complete(whole)) return Recognizer::kRejected;
    return has_text ? recognizer_.either(whole, recognizer_.after(current_, piece)) : whole;
  }

  void accept(Token token) {
    current_ = after(token);
    assert(current_ != Recognizer::kRejected);
    recognizer_.renew_budget();
  }

  bool accept_text(std::string_view text) {
    const Recognizer::State next = recognizer_.after(current_, text);
    if (next != Recognizer::kRejected) current_ = next;
    return next != Recognizer::kRejected;
  }

  void reset() {
    current_ = Recognizer::kStart;
    recognizer_.renew_budget();
    if (recognizer_.memory() > kKeptBetweenReplies) {
      recognizer_.forget();
      short_masks_.clear();
    }
  }

  Bits allowed_tokens() {
    recognizer_.stop_if_cancelled();
    if (unnamed_.empty()) sort_pieces();  // A reply with no miss never pays for this.
    Bits bits = unnamed_;
    if (recognizer_.after_token(current_, Recognizer::kUnnamed, true) == Recognizer::kRejected) {
      bits = allowed_short_pieces();
      long_pieces_.allow_those_that_fit(recognizer_, current_, bits);
    }
    const auto try_alone = [&](Token token) {
      allow(bits, token, after(token) != Recognizer::kRejected);
    };
    std::ranges::for_each(tokenizer_.end_tokens(), try_alone);
    std::ranges::for_each(recognizer_.named_tokens(), try_alone);
    return bits;
  }

 private:
  void sort_pieces() {
    unnamed_.resize(size_t(tokenizer_.size() + 63) / 64);
    for (Token token = 0; token < tokenizer_.size(); ++token) {
      const std::string piece = tokenizer_.piece(token);
      if (piece.empty() || tokenizer_.is_end(token) || names(token)) continue;
      allow(unnamed_, token, true);
      (piece.size() <= kShortPiece ? short_pieces_ : long_pieces_).add(token, piece);
    }
  }

  // Each token of a counted repeat leads to a new state, but most of those share an outlook.
  const Bits& allowed_short_pieces() {
    Recognizer::Items outlook = recognizer_.outlook(current_, kShortPiece);
    if (const auto known = short_masks_.find(outlook); known != short_masks_.end())
      return known->second;
    if (short_masks_.size() == kMaxMasks) short_masks_.clear();
    Bits bits(unnamed_.size());
    short_pieces_.allow_those_that_fit(recognizer_, current_, bits);
    return short_masks_[std::move(outlook)] = std::move(bits);
  }

  const Tokenizer& tokenizer_;
  Recognizer recognizer_;
  Recognizer::State current_ = Recognizer::kStart;
  Bits unnamed_;  // The tokens that have text, end nothing, and are not named by the grammar.
  Pieces short_pieces_, long_pieces_;              // Of those tokens.
  std::map<Recognizer::Items, Bits> short_masks_;  // By outlook.
};

Constraint::Constraint(const Tokenizer& tokenizer, std::string_view gbnf,
                       const std::atomic<bool>* cancel, size_t most_moves)
    : state_(std::make_unique<State>(tokenizer, compile(tokenizer, gbnf, cancel, most_moves))) {}

Constraint::~Constraint() = default;

bool Constraint::allows(Token token) { return state_->after(token) != Recognizer::kRejected; }

void Constraint::mask(std::span<float> logits) {
  const Bits allowed = state_->allowed_tokens();
  if (std::ranges::all_of(allowed, std::logical_not())) {
    fail("no token of this model can continue the text within the grammar");
  }
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  for (size_t first = 0; first < logits.size(); first += 64) {
    const auto block = logits.subspan(first, std::min<size_t>(64, logits.size() - first));
    const uint64_t bits = first / 64 < allowed.size() ? allowed[first / 64] : 0;
    if (bits == 0) {
      std::ranges::fill(block, kNever);
      continue;
    }
    for (uint64_t barred = ~bits; barred != 0; barred &= barred - 1) {
      if (const auto i = size_t(std::countr_zero(barred)); i < block.size()) block[i] = kNever;
    }
  }
}

void Constraint::accept(Token token) { state_->accept(token); }

bool Constraint::accept_text(std::string_view text) { return state_->accept_text(text); }

void Constraint::reset() { state_->reset(); }

}  // namespace gannet
