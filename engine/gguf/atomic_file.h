#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace gannet {

// A file that appears whole or not at all. Bytes go to a draft, PATH.incomplete, which commit()
// renames; until then whatever was at PATH stays. A second writer of one path waits for the first.
class AtomicFile {
 public:
  enum class Draft {
    Discard,  // Start empty, and remove the draft if there is no commit.
    Resume,   // Append to an earlier draft, and leave it for the next attempt.
  };

  // `while_waiting` is called often while another writer has the path. It may throw to give up.
  explicit AtomicFile(const std::filesystem::path& path, Draft draft = Draft::Discard,
                      const std::function<void()>& while_waiting = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& draft_path() const { return draft_path_; }
  size_t size() const { return size_; }

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void clear();
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  bool keep_draft_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

// Makes a folder and those above it, unless they exist.
void make_folder(const std::filesystem::path& path);

// Replaces a file's content in one step.
void write_atomically(const std::filesystem::path& path, std::string_view text);

}  // namespace gannet
