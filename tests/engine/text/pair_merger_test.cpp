#include "engine/text/tokenizer/pair_merger.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <string>

#include "engine/text/utf8.h"

namespace gannet {
namespace {

using Symbols = std::vector<std::string_view>;

// The definition, in quadratic time.
Symbols merge_plainly(std::string_view text, const PairMerger::Cost& cost) {
  Symbols symbols;
  for (size_t at = 0; at < text.size(); at += symbols.back().size()) {
    symbols.push_back(text.substr(at, utf8::decode(text, at).size));
  }
  const auto pair_at = [&](size_t i) {
    return std::string_view(symbols[i].data(), symbols[i].size() + symbols[i + 1].size());
  };
  while (true) {
    std::optional<double> lowest;
    size_t best = 0;
    for (size_t i = 0; i + 1 < symbols.size(); ++i) {
      const std::optional<double> each = cost(pair_at(i), symbols[i].size());
      if (!each || (lowest && *lowest <= *each)) continue;
      lowest = each;
      best = i;
    }
    if (!lowest) return symbols;
    symbols[best] = pair_at(best);
    symbols.erase(symbols.begin() + ptrdiff_t(best) + 1);
  }
}

TEST(PairMerger, WindowsChangeNothing) {
  std::mt19937 random(1);
  for (size_t round = 0; round < 8; ++round) {
    // Costs in no order and with many ties, for three pairs in four.
    const auto cost = [&](std::string_view pair, size_t left) -> std::optional<double> {
      const size_t hash = std::hash<std::string_view>()(pair) + round * (left + 1);
      return hash % 4 == 0 || pair.size() > 24 ? std::nullopt
                                               : std::optional<double>(hash / 4 % 16);
    };
    std::string text;
    while (text.size() < 1200)
      text += std::array{"a", "b", "é", "\xC3"}[random() % (1 + round % 4)];
    EXPECT_EQ(PairMerger(cost).merge(text), merge_plainly(text, cost)) << round;
  }
}

// Pairs are cheaper the further right they are, so the text's last letter decides them all.
TEST(PairMerger, TheEndOfALongTextCanChangeItsStart) {
  for (const int letters : {900, 901}) {
    std::string text;
    for (int i = 0; i < letters; ++i) text += utf8::encode(0x100 + i);
    const auto cost = [](std::string_view pair, size_t) -> std::optional<double> {
      return pair.size() == 4 ? std::optional<double>(-utf8::decode(pair, 0).code) : std::nullopt;
    };
    PairMerger merger(cost);
    EXPECT_EQ(merger.merge(text), merge_plainly(text, cost));
    EXPECT_EQ(merger.merge(text).front().size(), letters % 2 == 0 ? 4 : 2);
  }
}

}  // namespace
}  // namespace gannet
