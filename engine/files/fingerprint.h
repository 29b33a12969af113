#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/platform/mapped_file.h"

namespace gannet {

uint64_t hash_content(const MappedFile& file);  // It reads every byte, each time.

// A hash of every byte of the files. A large file is read once: its hash is then kept in the user's
// cache folder under its stamp. Throws if a file has changed since it was mapped.
uint64_t fingerprint(std::span<const std::shared_ptr<const MappedFile>> files);

}  // namespace gannet
