#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <map>
#include <string_view>
#include <vector>

#include "engine/text/grammar/network.h"

namespace gannet::grammar {

struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the grammar was cancelled"; }
};

// Earley's algorithm, with its sets of items interned as the states of an automaton that is built
// as it is walked. It takes any context-free grammar, left-recursive or ambiguous, and a byte that
// has been seen in a state before costs one table lookup.
class Recognizer {
 public:
  using State = int32_t;
  static constexpr State kRejected = 0, kStart = 1;

  // A node, within a match of `rule` that was called for in the state `origin`.
  struct Item {
    int32_t node;
    State origin;
    int32_t rule;

    auto operator<=>(const Item&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  // Sorted. A state keeps only the items that take something, Calls, and a Return to the outside.
  using Items = std::vector<Item>;

  // A step throws once it has made `most_moves` through the network since renew_budget(). It
  // throws Cancelled once `cancel`, if there is one, is set.
  Recognizer(Network network, size_t most_moves, const std::atomic<bool>* cancel = nullptr);

  State after(State state, std::string_view bytes) {
    for (size_t i = 0; i < bytes.size() && state != kRejected; ++i) {
      const auto byte = uint8_t(bytes[i]);
      const State known = transitions_[slot(state, byte)];
      state = known != kUnknown ? known : add_transition(state, byte);
    }
    return state;
  }
  // Takes `token` as a whole, and not as its bytes. kUnnamed stands for any that is not named.
  // An OtherToken node takes it only if it `has_text`.
  static constexpr Token kUnnamed = -1;
  State after_token(State state, Token token, bool has_text);
  const std::set<Token>& named_tokens() const { return network_.named_tokens; }
  State either(State a, State b);  // Of two states at the same place in the text.

  bool is_complete(State state) const;
  // Two states with the same outlook take the same texts of up to `bytes` bytes.
  Items outlook(State state, int bytes) const;
  void stop_if_cancelled() const;
  void renew_budget() { moves_ = 0; }

  size_t memory() const { return memory_; }  // In bytes, roughly. It only grows, until forget().
  void forget();                             // Only kRejected and kStart stay valid.

 private:
  static constexpr State kUnknown = -1;
  static constexpr State kHere = -2;     // As an origin: the state that holds the item.
  static constexpr State kOutside = -3;  // As an origin: the caller of the root rule.

  size_t slot(State state, uint8_t byte) const {
    return size_t(state) * class_count_ + classes_[byte];
  }
  State add_transition(State from, uint8_t byte);
  Item advanced(const Item& item, State holder) const;
  void spend(size_t moves);
  Items close(Items pending);
  State intern(Items items);

  Network network_;
  std::array<uint8_t, 256> classes_{};  // Bytes that no node tells apart share one.
  size_t class_count_ = 0;
  std::map<Items, State> numbers_;
  std::vector<const Items*> states_;
  std::vector<State> transitions_;  // By state, then by class.
  size_t memory_ = 0;
  size_t moves_ = 0;
  size_t most_moves_;
  const std::atomic<bool>* cancel_;
};

}  // namespace gannet::grammar
