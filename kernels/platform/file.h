#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gannet {

// What a write to a file changes.
struct FileRevision {
  int64_t size = 0;
  int64_t written_ns = 0;

  bool operator==(const FileRevision&) const = default;
};

// What the file system says of a file. No one can change the file and keep all of this the same.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  FileRevision revision;
  int64_t touched_ns = 0;  // By a write, or by a change of name, owner, mode or time.
};

// A file, pipe or terminal that is open, with no buffer. Faults are thrown as "SUBJECT: cause".
class OpenFile {
 public:
  struct Access {
    bool appends = false;     // The file is made if it is absent. Otherwise it is only read.
    bool is_private = false;  // If it is made, only its owner may read it.
    bool follows_link = true;
    bool waits_for_writer = true;  // Of a named pipe.
  };

  // The subject is the path, unless another is given.
  OpenFile(const std::filesystem::path& path, const Access& access, std::string subject = "");
  // Has no name and is all zeros. Only what is written takes up room.
  OpenFile(uint64_t size, std::string subject);
  static const OpenFile& standard_input();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  const std::string& subject() const { return subject_; }
  bool is_regular() const;
  FileStamp stamp() const;        // Of a regular file.
  FileRevision revision() const;  // Likewise, and quick enough to ask at every step.
  int64_t position() const;       // Likewise.
  bool is_at(const std::filesystem::path& path) const;

  bool wait_for_input(int patience_ms) const;  // Whether it has bytes by then, or has ended.
  // As many bytes as have come, and 0 at the end. None if Ctrl+C or a signal came first.
  std::optional<size_t> read(std::span<char> to) const;

  void append(std::string_view bytes);
  void write_at(uint64_t offset, std::string_view bytes);  // For a file with no name.
  void resize(uint64_t size);
  void sync();
  // False if another has the lock, which lasts until the file is closed and stops no reader.
  bool try_lock();

  std::span<const std::byte> map(size_t bytes) const;  // Read-only.
  static void unmap(std::span<const std::byte> mapping);
  // Takes pages of a mapping out of this process's memory. They come back if they are read again.
  static void release(std::span<const std::byte> part);

 private:
  OpenFile(std::string subject, intptr_t handle) : subject_(std::move(subject)), handle_(handle) {}
  void check(bool succeeded) const;  // Throws the system's last error.

  std::string subject_;
  intptr_t handle_;
};

// Why this user may not change what is there; empty if they may.
std::string write_refusal(const std::filesystem::path& path);

}  // namespace gannet
