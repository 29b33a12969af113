#include "engine/files/fingerprint.h"

#include <fstream>

#include "engine/files/atomic_file.h"
#include "kernels/base/error.h"
#include "kernels/base/hash.h"
#include "kernels/platform/folders.h"

namespace gannet {
namespace {

// So much of a file is resident at a time. One that is no larger is hashed in a few milliseconds.
constexpr size_t piece_bytes = 16 << 20;

uint64_t remembered_hash(const MappedFile& file) {
  file.check_unchanged();
  if (file.bytes().size() <= piece_bytes || user_cache_folder().empty()) return hash_content(file);
  const FileStamp& stamp = file.stamp();
  const std::filesystem::path record =
      user_cache_folder() / "gannet/fingerprints-v1" /
      fmt::format("{:016x}", hash_bytes(std::as_bytes(std::span(&stamp, 1))));
  uint64_t hash = 0;
  if (std::ifstream(record) >> hash) return hash;
  hash = hash_content(file);
  try {
    make_folder(record.parent_path());
    write_atomically(record, cache_entry, std::to_string(hash));
  } catch (const Error&) {  // It costs only time.
  }
  return hash;
}

}  // namespace

uint64_t hash_content(const MappedFile& file) {
  uint64_t hash = 0;
  for (std::span<const std::byte> rest = file.bytes(); !rest.empty();) {
    const auto piece = rest.first(std::min(rest.size(), piece_bytes));
    hash = hash_bytes(piece, hash);
    file.release(piece);
    rest = rest.subspan(piece.size());
  }
  file.check_unchanged();
  return hash;
}

uint64_t fingerprint(std::span<const std::shared_ptr<const MappedFile>> files) {
  uint64_t all = 0;
  for (const auto& file : files) all = hash_text(std::to_string(remembered_hash(*file)), all);
  return all;
}

}  // namespace gannet
