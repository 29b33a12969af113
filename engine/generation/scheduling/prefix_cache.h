#pragma once

#include <list>
#include <span>

#include "engine/state/sequence.h"

namespace gannet {

// Sequences that later prompts may start from. They share their pages with each other and with
// those that still run, so a common prefix is in memory once.
class PrefixCache {
 public:
  // Fewer tokens than this are read again: that costs less than copying their page or state.
  static constexpr int least_worth_sharing = 16;

  explicit PrefixCache(StatePool& pool) : pool_(pool) {}

  struct Found {
    Sequence sequence;  // A copy, with as much of the text as can be resumed.
    int shared = 0;     // The most of it that any has. Recurrent state may not go back there.
  };
  Found find(std::span<const Token> text, std::span<const Sequence* const> running);

  void keep(const Sequence& sequence);
  bool evict();  // The one that was used the longest ago. Returns false if there is none.
  void clear() { kept_.clear(); }
  int size() const { return int(kept_.size()); }

 private:
  StatePool& pool_;
  std::list<Sequence> kept_;  // The latest used is last.
};

}  // namespace gannet
