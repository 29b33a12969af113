// A session's state in a file. It holds its tokens, so a later prompt uses only what it shares.
#pragma once

#include <filesystem>

#include "engine/execution/session.h"
#include "engine/files/atomic_file.h"

namespace gannet {

// After the signature comes what Session::save() writes, which carries its own version.
inline constexpr FileKind prompt_cache_file{"one of gannet's prompt caches",
                                            "gannet prompt cache\n", true};

enum class CacheStatus {
  Absent,
  Loaded,
  Mismatched,  // It is for another version, model, kind of device or cache format, or too long.
  Damaged,
};

// The session stays empty unless the result is `Loaded`. Throws if the file is something else,
// which must not be written over.
CacheStatus load_prompt_cache(const std::filesystem::path& path, Session& session);
void save_prompt_cache(const std::filesystem::path& path, const Session& session);  // Atomically.

}  // namespace gannet
