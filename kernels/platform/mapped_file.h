#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace gannet {

// What the file system says of a file. No one can change the file and keep all of this the same.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t written_ns = 0;
  int64_t touched_ns = 0;  // By a write, or by a change of name, owner, mode or time.
};

// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  // Takes the pages of `part` out of this process's memory. They come back if they are read again.
  void release(std::span<const std::byte> part) const;

  const FileStamp& stamp() const { return stamp_; }  // From when it was mapped.
  // A mapping shows what others write to the file. This throws if they have, or have cut it short.
  // A file that is renamed, removed or replaced by another stays as it was.
  void check_unchanged() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
  FileStamp stamp_;
  std::span<const std::byte> bytes_;
};

}  // namespace gannet
