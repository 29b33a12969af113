#include "engine/files/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <thread>

#include "kernels/base/error.h"

namespace gannet {
namespace {

namespace fs = std::filesystem;

// Opens or makes the file, and waits for its lock. Returns the descriptor, or -1 with errno set.
int open_locked(const fs::path& path, mode_t mode, const std::function<void()>& while_waiting) {
  while (true) {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    const int descriptor = open(path.c_str(), flags, mode);
    if (descriptor < 0) return descriptor;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor);
      if (while_waiting) while_waiting();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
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

// A link stays a link, and its target is written, even one that does not exist yet.
fs::path behind_links(fs::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(path, ignored); ++links) {
    if (links == most_links) fail("{}: cannot write: its links form a loop", path.string());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

// As many bytes as the signature has, or all that there are.
std::string read_start(std::istream& file, const FileKind& kind) {
  std::string start(kind.signature.size(), '\0');
  file.read(start.data(), std::ssize(start));
  start.resize(file.gcount());
  return start;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path, const FileKind& kind) : path_(path), kind_(kind) {
  check_replaceable();
  path_ = behind_links(path);
  draft_path_ = path_.parent_path() / ("." + path_.filename().string() + ".gannet-draft");
  descriptor_ = open_locked(draft_path_, kind.is_private ? 0600 : 0666, {});
  check(descriptor_ >= 0);
  std::error_code absent;
  const fs::perms old = fs::status(path_, absent).permissions();
  if (kind.is_private || !absent) fchmod(descriptor_, kind.is_private ? 0600 : mode_t(old));
  clear();  // A writer that was killed left its draft.
}

AtomicFile::AtomicFile(const fs::path& path, const Resumable& resumable)
    : path_(path), draft_path_(path.string() + ".incomplete"), keep_draft_(true) {
  descriptor_ = open_locked(draft_path_, 0666, resumable.while_waiting);
  check(descriptor_ >= 0);
  size_ = lseek(descriptor_, 0, SEEK_END);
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
  if (!keep_draft_) check_replaceable();  // Much time may have passed.
  check(std::rename(draft_path_.c_str(), path_.c_str()) == 0);
  close(std::exchange(descriptor_, -1));
}

void AtomicFile::check_replaceable() const {
  std::error_code absent;
  const fs::file_status old = fs::status(path_, absent);
  if (absent) return;
  if (!fs::is_regular_file(old)) fail("{}: cannot write: not a regular file", path_.string());
  std::ifstream file(path_, std::ios::binary);
  read_signature(file, path_, kind_);
  // A rename would pass over the file's own permissions.
  if ((old.permissions() & fs::perms::owner_write) == fs::perms::none) {
    fail("{}: cannot write: it is write-protected", path_.string());
  }
  check(access(path_.c_str(), R_OK | W_OK) == 0);
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail("{}: cannot write: {}", path_.string(), std::strerror(errno));
}

bool holds_another_kind(const fs::path& path, const FileKind& kind) {
  std::ifstream file(path, std::ios::binary);
  const std::string start = read_start(file, kind);
  return !start.empty() && start != kind.signature;
}

bool read_signature(std::istream& file, const fs::path& path, const FileKind& kind) {
  const std::string start = read_start(file, kind);
  if (start.empty()) return false;
  if (start != kind.signature)
    fail("{}: it is not {}, so it is left as it is", path.string(), kind.name);
  return true;
}

void check_writable(const fs::path& path, const FileKind& kind) {
  AtomicFile trial(path, kind);
  trial.write("?");  // The disk may be full.
}

void write_atomically(const fs::path& path, const FileKind& kind, std::string_view text) {
  AtomicFile file(path, kind);
  file.write(text);
  file.commit();
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("{}: cannot make the folder: {}", path.string(), error.message());
}

}  // namespace gannet
