// The one way that gannet writes a file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/platform/file.h"

namespace gannet {

struct FileKind {
  std::string_view name;       // For messages: "a GGUF file".
  std::string_view signature;  // How every such file starts. A file that does not is not replaced.
  bool is_private = false;     // It holds the user's words, so only its owner may read it.
};

// For what gannet keeps in a cache under a name of its own, and can make again.
inline constexpr FileKind cache_entry{"a cache entry", ""};

// A file that appears whole or not at all. Bytes go to a draft beside it, which commit() renames;
// until then whatever was at the path stays. A second writer of one path waits for the first.
class AtomicFile {
 public:
  // Throws if the path cannot be written, is write-protected, or holds a file of another kind. The
  // draft is hidden, as .NAME.gannet-draft, and is removed if there is no commit.
  AtomicFile(const std::filesystem::path& path, const FileKind& kind);

  // For a download. It appends to any earlier draft, and leaves its own for the next attempt, as
  // NAME.incomplete. `while_waiting` is called often while another writer has the path, and may
  // throw to give up.
  struct Resumable {
    std::function<void()> while_waiting;
  };
  AtomicFile(const std::filesystem::path& path, const Resumable& resumable);

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& draft_path() const { return draft_path_; }
  size_t size() const { return size_; }

  void write(std::string_view bytes);
  void write(std::span<const std::byte> bytes) {
    write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  void clear();
  void commit();

 private:
  void check_replaceable() const;
  void lock_draft(const std::function<void()>& while_waiting);
  [[noreturn]] void refuse(std::string_view cause) const;

  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  FileKind kind_ = cache_entry;
  bool keep_draft_ = false;
  std::optional<OpenFile> draft_;  // Until the commit.
  size_t size_ = 0;
};

// Whether the path holds a file with something in it that is not of this kind.
bool holds_another_kind(const std::filesystem::path& path, const FileKind& kind);

// Reads past the signature at the start of `file`, which is open at `path`. Returns false if the
// file is empty, and throws if it is of another kind.
bool read_signature(std::istream& file, const std::filesystem::path& path, const FileKind& kind);

// Throws what writing the file would throw, so that no work is done in vain.
void check_writable(const std::filesystem::path& path, const FileKind& kind);

// Replaces a file's content in one step.
void write_atomically(const std::filesystem::path& path, const FileKind& kind,
                      std::string_view text);

// Makes a folder and those above it, unless they exist.
void make_folder(const std::filesystem::path& path);

}  // namespace gannet
