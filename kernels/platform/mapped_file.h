#pragma once

#include <memory>

#include "kernels/platform/file.h"

namespace gannet {

// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  explicit MappedFile(std::shared_ptr<const OpenFile> file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  void release(std::span<const std::byte> part) const { OpenFile::release(part); }

  const FileStamp& stamp() const { return stamp_; }  // From when it was mapped.
  // A mapping shows what others write to the file. This throws if they have, or have cut it short.
  // A file that is renamed, removed or replaced by another stays as it was.
  void check_unchanged() const;

 private:
  std::shared_ptr<const OpenFile> file_;
  FileStamp stamp_;
  std::span<const std::byte> bytes_;
};

}  // namespace gannet
