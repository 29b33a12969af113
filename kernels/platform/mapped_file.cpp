#include "kernels/platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "kernels/base/error.h"

namespace gannet {
namespace {

FileStamp stamp_of(const struct stat& status) {
  const auto nanoseconds = [](timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
MappedFile::MappedFile(const std::filesystem::path& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail("{}: {}", path.string(), std::strerror(errno));

  struct stat status {};
  const char* fault = nullptr;
  if (fstat(descriptor_, &status) != 0) {
    fault = std::strerror(errno);
  } else if (!S_ISREG(status.st_mode)) {
    fault = S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file";
  } else if (status.st_size > 0) {
    void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (start == MAP_FAILED) {
      fault = errno == ENOMEM ? "not enough memory to map the file" : std::strerror(errno);
    } else {
      bytes_ = {static_cast<const std::byte*>(start), size_t(status.st_size)};
    }
  }
  if (fault != nullptr) {
    close(descriptor_);
    fail("{}: {}", path.string(), fault);
  }
  stamp_ = stamp_of(status);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

void MappedFile::check_unchanged() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("{}: {}", path_.string(), std::strerror(errno));
  const FileStamp now = stamp_of(status);
  if (now.size == stamp_.size && now.written_ns == stamp_.written_ns) return;
  fail("{}: the file {} while it was in use; start gannet again to read it anew", path_.string(),
       now.size < stamp_.size ? "was cut short" : "changed");
}

void MappedFile::release(std::span<const std::byte> part) const {
  const size_t into_page = size_t(part.data() - bytes_.data()) % size_t(sysconf(_SC_PAGESIZE));
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

}  // namespace gannet
