#include "engine/generation/scheduling/prefix_cache.h"

#include <algorithm>

#include "engine/execution/session.h"

namespace gannet {
namespace {

// Whether `longer` serves every prompt that `shorter` does.
bool covers(const Sequence& longer, const Sequence& shorter) {
  return longer.resumable(shared_length(longer.tokens(), shorter.tokens())) == shorter.length();
}

}  // namespace

// There are at most a few hundred, and most differ early, so each is simply compared.
PrefixCache::Found PrefixCache::find(std::span<const Token> text,
                                     std::span<const Sequence* const> running) {
  Found found{Sequence(pool_)};
  const Sequence* best = nullptr;
  int best_length = least_worth_sharing;
  const auto consider = [&](const Sequence& sequence) {
    const int shared = shared_length(text, sequence.tokens());
    found.shared = std::max(found.shared, shared);
    if (sequence.resumable(shared) < best_length) return;
    best = &sequence;
    best_length = sequence.resumable(shared);
  };
  for (const Sequence* sequence : running) consider(*sequence);
  std::ranges::for_each(kept_, consider);
  if (best == nullptr) return found;

  found.sequence = *best;
  found.sequence.rewind(best_length);
  const auto used =
      std::ranges::find_if(kept_, [&](const Sequence& kept) { return &kept == best; });
  if (used != kept_.end()) kept_.splice(kept_.end(), kept_, used);
  return found;
}

void PrefixCache::keep(const Sequence& sequence) {
  if (sequence.length() < least_worth_sharing) return;
  const auto as_good =
      std::ranges::find_if(kept_, [&](const Sequence& kept) { return covers(kept, sequence); });
  if (as_good != kept_.end()) return kept_.splice(kept_.end(), kept_, as_good);
  kept_.remove_if([&](const Sequence& kept) { return covers(sequence, kept); });
  kept_.push_back(sequence);
}

bool PrefixCache::evict() {
  if (kept_.empty()) return false;
  kept_.pop_front();
  return true;
}

}  // namespace gannet
