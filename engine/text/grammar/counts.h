#pragma once

#include <algorithm>
#include <climits>

namespace gannet::grammar {

// How many characters, items or members there may be.
struct Counts {
  static constexpr int kAny = INT_MAX;
  int least = 0, most = kAny;

  bool empty() const { return least > most; }
  Counts operator&(Counts other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }
  auto operator<=>(const Counts&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace gannet::grammar
