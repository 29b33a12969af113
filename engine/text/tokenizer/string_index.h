#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace gannet {

// Finds a string's position in a list, which must outlive the index. It is one flat table, as
// building a node-based map of a vocabulary would be most of the time to the first token.
class StringIndex {
 public:
  static constexpr size_t kMaxSize = (1 << 24) - 1;

  explicit StringIndex(std::span<const std::string_view> strings);

  std::optional<int32_t> find(std::string_view text) const;  // The first, if there are several.

 private:
  // The slot that holds `text`, or else the empty one where it belongs.
  size_t probe(std::string_view text, size_t hash) const;

  std::span<const std::string_view> strings_;
  // 0 if empty, else the position plus 1 in the low 24 bits, and 8 bits of the hash above them.
  std::vector<uint32_t> slots_;
};

}  // namespace gannet
