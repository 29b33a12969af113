#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace gannet {

// XXH3, which is the same in every build and on every machine, so files may hold it. To hash
// several parts, give each the hash of those before it as its `seed`.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

inline uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(text)), seed);
}

}  // namespace gannet
