#include "engine/text/tokenizer/pair_merger.h"

#include <algorithm>

#include "engine/text/utf8.h"

namespace gannet {
namespace {

// In bytes. Far longer than most tokens, and short enough that the heap stays in the L1 cache.
constexpr size_t kWindow = 512;

}  // namespace

PairMerger::Cost PairMerger::by_rank(const StringIndex& merges) {
  return [&merges, key = std::string()](std::string_view pair,
                                        size_t left_size) mutable -> std::optional<double> {
    key.assign(pair, 0, left_size).append(1, ' ').append(pair, left_size);
    return merges.find(key);
  };
}

// A long text is merged a window at a time. Whether two neighbouring symbols stay apart depends on
// those two alone. So a window starts at a symbol that was found before, and if that symbol comes
// out the same again, all before it stands. If not, the window starts further back.
const std::vector<std::string_view>& PairMerger::merge(std::string_view text) {
  result_.clear();
  size_t done = 0;    // The result is the merging of this many bytes.
  size_t redone = 2;  // How many of its symbols the next window goes over again.
  while (done < text.size()) {
    const size_t kept = result_.size() - std::min(redone, result_.size());
    const size_t start = kept == 0 ? 0 : size_t(result_[kept].data() - text.data());
    // A window that has to go far back goes as far ahead, which bounds the work on any vocabulary.
    const size_t goal = std::min(text.size(), done + std::max(kWindow, done - start));
    size_t end = done;
    while (end < goal) end += utf8::decode(text, end).size;

    const std::vector<std::string_view> before(result_.begin() + ptrdiff_t(kept), result_.end());
    result_.resize(kept);
    merge_window(text.substr(start, end - start));
    if (kept == 0 || result_[kept].size() == before.front().size()) {
      done = end;
      redone = 2;
    } else {
      result_.resize(kept);
      result_.insert(result_.end(), before.begin(), before.end());
      redone *= 4;
    }
  }
  return result_;
}

void PairMerger::merge_window(std::string_view text) {
  const auto end = uint32_t(text.size());
  symbols_.assign(end + 1, {});
  for (uint32_t at = 0; at < end; at += symbols_[at].size) {
    symbols_[at].size = uint32_t(utf8::decode(text, at).size);
    symbols_[at + symbols_[at].size].previous = at;
  }
  for (uint32_t at = 0; at < end; at += symbols_[at].size) offer(text, at);

  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), ComesLater());
    const Pair pair = heap_.back();
    heap_.pop_back();
    if (pair_size(pair.start) != pair.size) continue;  // One of the two has joined another since.
    Symbol& left = symbols_[pair.start];
    symbols_[pair.start + left.size].size = 0;
    left.size = pair.size;
    symbols_[pair.start + pair.size].previous = pair.start;
    if (pair.start > 0) offer(text, left.previous);
    offer(text, pair.start);
  }

  for (uint32_t at = 0; at < end; at += symbols_[at].size) {
    result_.push_back(text.substr(at, symbols_[at].size));
  }
}

uint32_t PairMerger::pair_size(uint32_t start) const {
  const uint32_t left = symbols_[start].size;
  const uint32_t right = symbols_[start + left].size;
  return right == 0 ? 0 : left + right;
}

void PairMerger::offer(std::string_view text, uint32_t start) {
  const uint32_t size = pair_size(start);
  if (size == 0) return;
  if (const auto cost = cost_(text.substr(start, size), symbols_[start].size)) {
    heap_.push_back({*cost, start, size});
    std::push_heap(heap_.begin(), heap_.end(), ComesLater());
  }
}

}  // namespace gannet
