#include "engine/text/grammar/recognizer.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

using Kind = Network::Node::Kind;

constexpr size_t kMaxMemory = size_t(512) << 20;
constexpr size_t kScansAMove = 32;  // Looking at an item is that much cheaper than following one.

}  // namespace

Recognizer::Recognizer(Network network, size_t most_moves, const std::atomic<bool>* cancel)
    : network_(std::move(network)), most_moves_(most_moves), cancel_(cancel) {
  std::array<bool, 257> starts_class{true};
  for (const Network::Node& node : network_.nodes) {
    if (node.kind == Kind::Byte) starts_class[node.low] = starts_class[node.high + 1] = true;
  }
  for (size_t byte = 0; byte < classes_.size(); ++byte) {
    class_count_ += size_t(starts_class[byte]);
    classes_[byte] = uint8_t(class_count_ - 1);
  }
  forget();
}

void Recognizer::forget() {
  numbers_.clear();
  states_.clear();
  transitions_.clear();
  memory_ = 0;
  renew_budget();
  intern({});
  Items start = close({{network_.starts.front(), kOutside, 0}});
  if (start.empty()) fail("no text matches it");
  intern(std::move(start));
}

bool Recognizer::is_complete(State state) const {
  return !states_[state]->empty() && states_[state]->front().node == Network::kReturn;
}

Recognizer::Items Recognizer::outlook(State state, int bytes) const {
  Items items = *states_[state];
  for (Item& item : items) {  // Far from the end of a repeat, one copy is as good as another.
    const Network::Node& node = network_.nodes[item.node];
    if (node.copies_left > bytes) item.node = -node.twin;
  }
  std::sort(items.begin(), items.end());
  return items;
}

Recognizer::State Recognizer::after_token(State state, Token token, bool has_text) {
  if (network_.named_tokens.empty()) return kRejected;
  spend(states_[state]->size() / kScansAMove);
  Items taken;
  for (const Item& item : *states_[state]) {
    const Network::Node& node = network_.nodes[item.node];
    if (node.other == token ? node.kind == Kind::Token
                            : node.kind == Kind::OtherToken && has_text) {
      taken.push_back(advanced(item, state));
    }
  }
  return intern(close(std::move(taken)));
}

Recognizer::State Recognizer::either(State a, State b) {
  if (a == kRejected || b == kRejected) return a == kRejected ? b : a;
  Items both;
  std::ranges::set_union(*states_[a], *states_[b], std::back_inserter(both));
  return intern(std::move(both));
}

Recognizer::State Recognizer::add_transition(State from, uint8_t byte) {
  spend(states_[from]->size() / kScansAMove);
  Items taken;
  for (const Item& item : *states_[from]) {
    const Network::Node& node = network_.nodes[item.node];
    if (node.kind == Kind::Byte && node.low <= byte && byte <= node.high) {
      taken.push_back(advanced(item, from));
    }
  }
  const State to = intern(close(std::move(taken)));
  transitions_[slot(from, byte)] = to;
  return to;
}

Recognizer::Item Recognizer::advanced(const Item& item, State holder) const {
  return {network_.nodes[item.node].next, item.origin == kHere ? holder : item.origin, item.rule};
}

void Recognizer::stop_if_cancelled() const {
  if (cancel_ != nullptr && cancel_->load(std::memory_order_relaxed)) throw Cancelled();
}

void Recognizer::spend(size_t moves) {
  stop_if_cancelled();
  moves_ += moves;
  if (moves_ > most_moves_) fail("the grammar is too ambiguous to follow in {} moves", most_moves_);
}

// Follows every move that takes no byte. Of twins, it keeps the one with the most copies left.
Recognizer::Items Recognizer::close(Items pending) {
  Items kept;
  std::map<Item, int32_t> seen;  // The most copies left, by an item's twin.
  const auto twin_of = [&](const Item& item) {
    return Item{network_.nodes[item.node].twin, item.origin, item.rule};
  };
  const auto resume_callers = [&](const Items& items, State holder, int32_t rule) {
    spend(items.size() / kScansAMove);
    for (const Item& caller : items) {
      const Network::Node& node = network_.nodes[caller.node];
      if (node.kind == Kind::Call && node.other == rule)
        pending.push_back(advanced(caller, holder));
    }
  };
  while (!pending.empty()) {
    const Item item = pending.back();
    pending.pop_back();
    spend(1);
    const Network::Node& node = network_.nodes[item.node];
    int32_t& most_left = seen.try_emplace(twin_of(item), -1).first->second;
    if (node.copies_left <= most_left) continue;
    most_left = node.copies_left;
    if (node.kind == Kind::Fork) {
      pending.push_back({node.next, item.origin, item.rule});
      pending.push_back({node.other, item.origin, item.rule});
    } else if (node.kind == Kind::Call && node.next == Network::kReturn) {
      // A tail call is a jump, so that right recursion comes back to the same state.
      pending.push_back({network_.starts[node.other], item.origin, item.rule});
    } else if (node.kind == Kind::Call) {
      kept.push_back(item);
      pending.push_back({network_.starts[node.other], kHere, node.other});
      const bool matched_nothing = seen.contains({Network::kReturn, kHere, node.other});
      if (matched_nothing) pending.push_back(advanced(item, kHere));
    } else if (node.kind == Kind::Return && item.origin != kOutside) {
      resume_callers(item.origin == kHere ? kept : *states_[item.origin], item.origin, item.rule);
    } else if (node.kind != Kind::Dead) {
      kept.push_back(item);
    }
  }
  std::erase_if(kept, [&](const Item& item) {
    return network_.nodes[item.node].copies_left < seen[twin_of(item)];
  });
  std::sort(kept.begin(), kept.end());
  return kept;
}

Recognizer::State Recognizer::intern(Items items) {
  if (memory_ > kMaxMemory)
    fail("the grammar is too ambiguous to follow in {} MiB", kMaxMemory >> 20);
  const auto [entry, is_new] = numbers_.try_emplace(std::move(items), State(states_.size()));
  if (is_new) {
    states_.push_back(&entry->first);
    transitions_.resize(states_.size() * class_count_, kUnknown);
    memory_ +=
        sizeof(*entry) + entry->first.capacity() * sizeof(Item) + class_count_ * sizeof(State);
  }
  return entry->second;
}

}  // namespace gannet::grammar
