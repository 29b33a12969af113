#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/text/tokenizer/string_index.h"

namespace gannet {

// The loop at the heart of both BPE and SentencePiece. It starts from a text's characters and keeps
// joining the two neighbouring symbols of lowest cost, leftmost on ties.
class PairMerger {
 public:
  // The cost of joining `pair`, whose first `left_size` bytes are one symbol; none if it is barred.
  using Cost = std::function<std::optional<double>(std::string_view pair, size_t left_size)>;

  // By rank in a list of "left right", which is looked up as it is spelled so that loading parses
  // none.
  static Cost by_rank(const StringIndex& merges);

  explicit PairMerger(Cost cost) : cost_(std::move(cost)) {}

  // The result points into `text`, and lasts until the next call. It takes linear time.
  const std::vector<std::string_view>& merge(std::string_view text);

 private:
  // Kept at the index of its first byte. The size is 0 once it has joined the symbol before it.
  struct Symbol {
    uint32_t size, previous;
  };
  struct Pair {
    double cost;
    uint32_t start, size;
  };
  struct ComesLater {
    bool operator()(const Pair& a, const Pair& b) const {
      return std::tie(a.cost, a.start) > std::tie(b.cost, b.start);
    }
  };

  // Appends the symbols of `text` to the result, in O(n log n).
  void merge_window(std::string_view text);
  uint32_t pair_size(uint32_t start) const;  // 0 if no symbol starts there, or none follows it.
  void offer(std::string_view text, uint32_t start);

  Cost cost_;
  std::vector<Symbol> symbols_;
  std::vector<Pair> heap_;
  std::vector<std::string_view> result_;
};

}  // namespace gannet
