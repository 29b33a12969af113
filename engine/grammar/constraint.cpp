#include "engine/grammar/constraint.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <limits>
#include <unordered_map>

#include "engine/grammar/recognizer.h"
#include "kernels/error.h"

namespace gannet {
namespace {

using grammar::Recognizer;

constexpr size_t kMaxMasks = 512;                 // Each is a bit for each token.
constexpr size_t kKeptBetweenReplies = 32 << 20;  // Bytes of the recognizer's states.

// The pieces that start with one byte, end to end. A state that refuses that byte skips them all.
struct Group {
  struct Entry {
    Token token;
    uint32_t size;
  };
  std::vector<Entry> entries;
  std::string bytes;
};

Recognizer compile(std::string_view gbnf, size_t most_moves) {
  try {
    return Recognizer(grammar::Network(grammar::parse_gbnf(gbnf)), most_moves);
  } catch (const Error& error) {
    fail("cannot use the grammar: {}", error.what());
  }
}

}  // namespace

class Constraint::State {
 public:
  using Bits = std::vector<uint64_t>;

  State(const Tokenizer& tokenizer, std::string_view gbnf, size_t most_moves)
      : tokenizer_(tokenizer), recognizer_(compile(gbnf, most_moves)) {}

  Recognizer::State after(Token token) {
    if (tokenizer_.is_end(token)) {
      return recognizer_.is_complete(current_) ? current_ : Recognizer::kRejected;
    }
    const std::string piece = tokenizer_.piece(token);
    return piece.empty() ? Recognizer::kRejected : recognizer_.after(current_, piece);
  }

  void accept(Token token) {
    current_ = after(token);
    assert(current_ != Recognizer::kRejected);
    recognizer_.renew_budget();
  }

  void reset() {
    current_ = Recognizer::kStart;
    recognizer_.renew_budget();
    if (recognizer_.memory() > kKeptBetweenReplies) {
      recognizer_.forget();
      masks_.clear();
    }
  }

  const Bits& allowed_tokens() {
    if (const auto known = masks_.find(current_); known != masks_.end()) return known->second;
    if (masks_.size() == kMaxMasks) masks_.clear();
    return masks_[current_] = try_every_token();
  }

 private:
  void group_pieces() {
    groups_.resize(256);
    for (Token token = 0; token < tokenizer_.size(); ++token) {
      const std::string piece = tokenizer_.piece(token);
      if (piece.empty() || tokenizer_.is_end(token)) continue;
      Group& group = groups_[uint8_t(piece.front())];
      group.entries.push_back({token, uint32_t(piece.size() - 1)});
      group.bytes.append(piece, 1);
    }
  }

  Bits try_every_token() {
    if (groups_.empty()) group_pieces();  // A reply with no miss never pays for this.
    Bits bits(size_t(tokenizer_.size() + 63) / 64);
    const auto record = [&](Token token, Recognizer::State reached) {
      bits[token / 64] |= uint64_t(reached != Recognizer::kRejected) << (token % 64);
    };
    for (const Token token : tokenizer_.end_tokens()) record(token, after(token));
    for (size_t first = 0; first < groups_.size(); ++first) {
      const Recognizer::State inside = recognizer_.after(current_, std::string(1, char(first)));
      if (inside == Recognizer::kRejected) continue;
      const char* rest = groups_[first].bytes.data();
      for (const auto& [token, size] : groups_[first].entries) {
        record(token, recognizer_.after(inside, {rest, size}));
        rest += size;
      }
    }
    return bits;
  }

  const Tokenizer& tokenizer_;
  Recognizer recognizer_;
  Recognizer::State current_ = Recognizer::kStart;
  std::vector<Group> groups_;  // By first byte, which they leave out.
  std::unordered_map<Recognizer::State, Bits> masks_;
};

Constraint::Constraint(const Tokenizer& tokenizer, std::string_view gbnf, size_t most_moves)
    : state_(std::make_unique<State>(tokenizer, gbnf, most_moves)) {}

Constraint::~Constraint() = default;

bool Constraint::allows(Token token) { return state_->after(token) != Recognizer::kRejected; }

void Constraint::mask(std::span<float> logits) {
  const State::Bits& allowed = state_->allowed_tokens();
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

void Constraint::reset() { state_->reset(); }

}  // namespace gannet
