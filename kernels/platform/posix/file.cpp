#include "kernels/platform/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "kernels/base/error.h"

namespace gannet {
namespace {

int open_flags(const OpenFile::Access& access) {
  return O_CLOEXEC | (access.appends ? O_WRONLY | O_CREAT | O_APPEND : O_RDONLY) |
         (access.follows_link ? 0 : O_NOFOLLOW) | (access.waits_for_writer ? 0 : O_NONBLOCK);
}

int open_nameless() {
#ifdef __linux__
  return memfd_create("gannet", MFD_CLOEXEC);
#else
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  return file ? fcntl(fileno(file.get()), F_DUPFD_CLOEXEC, 0) : -1;
#endif
}

int64_t nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

}  // namespace

OpenFile::OpenFile(const std::filesystem::path& path, const Access& access, std::string subject)
    : subject_(subject.empty() ? path.string() : std::move(subject)),
      handle_(open(path.c_str(), open_flags(access), access.is_private ? 0600 : 0666)) {
  check(handle_ >= 0);
}

OpenFile::OpenFile(uint64_t size, std::string subject)
    : OpenFile(std::move(subject), open_nameless()) {
  check(handle_ >= 0);
  resize(size);
}

const OpenFile& OpenFile::standard_input() {
  static const OpenFile input(std::string("standard input"), STDIN_FILENO);
  return input;
}

OpenFile::~OpenFile() { close(int(handle_)); }

bool OpenFile::is_regular() const {
  struct stat status {};
  return fstat(int(handle_), &status) == 0 && S_ISREG(status.st_mode);
}

FileStamp OpenFile::stamp() const {
  struct stat status {};
  check(fstat(int(handle_), &status) == 0);
#ifdef __APPLE__
  const timespec written = status.st_mtimespec, touched = status.st_ctimespec;
#else
  const timespec written = status.st_mtim, touched = status.st_ctim;
#endif
  return {uint64_t(status.st_dev),
          status.st_ino,
          {status.st_size, nanoseconds(written)},
          nanoseconds(touched)};
}

FileRevision OpenFile::revision() const { return stamp().revision; }

int64_t OpenFile::position() const { return lseek(int(handle_), 0, SEEK_CUR); }

bool OpenFile::is_at(const std::filesystem::path& path) const {
  struct stat named {};
  return stat(path.c_str(), &named) == 0 && named.st_ino == stamp().inode;
}

bool OpenFile::wait_for_input(int patience_ms) const {
  pollfd input{.fd = int(handle_), .events = POLLIN};
  return poll(&input, 1, patience_ms) > 0;
}

std::optional<size_t> OpenFile::read(std::span<char> to) const {
  const ssize_t count = ::read(int(handle_), to.data(), to.size());
  if (count < 0 && errno == EINTR) return std::nullopt;
  check(count >= 0);
  return count;
}

void OpenFile::append(std::string_view bytes) {
  constexpr size_t most_bytes = 1 << 30;  // macOS refuses a write of 2 GiB.
  while (!bytes.empty()) {
    const ssize_t count = write(int(handle_), bytes.data(), std::min(bytes.size(), most_bytes));
    if (count < 0 && errno == EINTR) continue;
    check(count >= 0);
    bytes.remove_prefix(count);
  }
}

void OpenFile::write_at(uint64_t offset, std::string_view bytes) {
  check(pwrite(int(handle_), bytes.data(), bytes.size(), off_t(offset)) == std::ssize(bytes));
}

void OpenFile::resize(uint64_t size) { check(ftruncate(int(handle_), off_t(size)) == 0); }

void OpenFile::sync() { check(fsync(int(handle_)) == 0); }

// A file system with no locks lets everyone in.
bool OpenFile::try_lock() {
  return flock(int(handle_), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

std::span<const std::byte> OpenFile::map(size_t bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, int(handle_), 0);
  if (start == MAP_FAILED && errno == ENOMEM) {
    fail("{}: not enough memory to map the file", subject_);
  }
  check(start != MAP_FAILED);
  return {static_cast<const std::byte*>(start), bytes};
}

void OpenFile::unmap(std::span<const std::byte> mapping) {
  munmap(const_cast<std::byte*>(mapping.data()), mapping.size());
}

void OpenFile::release(std::span<const std::byte> part) {
  const size_t into_page = reinterpret_cast<uintptr_t>(part.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

void OpenFile::check(bool succeeded) const {
  if (!succeeded) fail("{}: {}", subject_, std::strerror(errno));
}

std::string write_refusal(const std::filesystem::path& path) {
  return access(path.c_str(), R_OK | W_OK) == 0 ? "" : std::generic_category().message(errno);
}

}  // namespace gannet
