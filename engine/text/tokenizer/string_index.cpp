#include "engine/text/tokenizer/string_index.h"

#include <array>
#include <bit>
#include <cassert>
#include <functional>

namespace gannet {
namespace {

constexpr uint32_t kPositionBits = StringIndex::kMaxSize;

size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }
uint32_t tag_of(size_t hash) { return uint32_t(hash) & ~kPositionBits; }

}  // namespace

StringIndex::StringIndex(std::span<const std::string_view> strings)
    : strings_(strings), slots_(std::bit_ceil(2 * strings.size() + 1)) {
  assert(strings.size() <= kMaxSize);
  // Hashing a batch ahead lets the cache misses on its slots overlap.
  std::array<size_t, 32> hashes{};
  for (size_t first = 0; first < strings.size(); first += hashes.size()) {
    const size_t count = std::min(hashes.size(), strings.size() - first);
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = hash_of(strings[first + i]);
      __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
    }
    for (size_t i = 0; i < count; ++i) {
      uint32_t& slot = slots_[probe(strings[first + i], hashes[i])];
      if (slot == 0) slot = tag_of(hashes[i]) | uint32_t(first + i + 1);
    }
  }
}

std::optional<int32_t> StringIndex::find(std::string_view text) const {
  const uint32_t slot = slots_[probe(text, hash_of(text))];
  if (slot == 0) return std::nullopt;
  return int32_t(slot & kPositionBits) - 1;
}

size_t StringIndex::probe(std::string_view text, size_t hash) const {
  for (size_t i = hash;; ++i) {
    i &= slots_.size() - 1;
    const uint32_t slot = slots_[i];
    if (slot == 0) return i;
    if (tag_of(slot) == tag_of(hash) && strings_[(slot & kPositionBits) - 1] == text) return i;
  }
}

}  // namespace gannet
