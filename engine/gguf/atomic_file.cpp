#include "engine/gguf/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>

#include "kernels/error.h"

namespace gannet {
namespace {

namespace fs = std::filesystem;

// Returns the descriptor, or -1 with errno set.
int open_locked(const fs::path& path, const std::function<void()>& while_waiting) {
  while (true) {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    const int descriptor = open(path.c_str(), flags, 0666);
    if (descriptor < 0) return descriptor;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor);
      if (while_waiting) while_waiting();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      continue;
    }
    // Another writer may just have renamed or removed the file.
    struct stat opened {};
    struct stat named {};
    fstat(descriptor, &opened);
    if (stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) return descriptor;
    close(descriptor);
  }
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path, Draft draft,
                       const std::function<void()>& while_waiting)
    : path_(path), keep_draft_(draft == Draft::Resume) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) fail("{}: cannot write: not a regular file", path.string());
    if (fs::is_symlink(path)) path_ = fs::canonical(path);
  }
  draft_path_ = path_.string() + ".incomplete";
  descriptor_ = open_locked(draft_path_, while_waiting);
  check(descriptor_ >= 0);
  if (fs::exists(old)) fchmod(descriptor_, mode_t(old.permissions()));
  size_ = lseek(descriptor_, 0, SEEK_END);
  if (draft == Draft::Discard) clear();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  if (!keep_draft_ || size_ == 0) unlink(draft_path_.c_str());
  close(descriptor_);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    check(count >= 0);
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::clear() {
  check(ftruncate(descriptor_, 0) == 0);
  size_ = 0;
}

void AtomicFile::commit() {
  check(fsync(descriptor_) == 0);
  check(std::rename(draft_path_.c_str(), path_.c_str()) == 0);
  close(std::exchange(descriptor_, -1));
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail("{}: cannot write: {}", path_.string(), std::strerror(errno));
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("{}: cannot make the folder: {}", path.string(), error.message());
}

void write_atomically(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace gannet
