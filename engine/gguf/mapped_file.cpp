#include "engine/gguf/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "kernels/error.h"

namespace gannet {

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail("{}: {}", path.string(), std::strerror(errno));

  struct stat status {};
  const char* fault = nullptr;
  if (fstat(descriptor, &status) != 0) {
    fault = std::strerror(errno);
  } else if (!S_ISREG(status.st_mode)) {
    fault = S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file";
  } else if (status.st_size > 0) {
    void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start == MAP_FAILED) {
      fault = errno == ENOMEM ? "not enough memory to map the file" : std::strerror(errno);
    } else {
      bytes_ = {static_cast<const std::byte*>(start), size_t(status.st_size)};
    }
  }
  close(descriptor);
  if (fault != nullptr) fail("{}: {}", path.string(), fault);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::span<const std::byte> part) const {
  const size_t into_page = size_t(part.data() - bytes_.data()) % size_t(sysconf(_SC_PAGESIZE));
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

}  // namespace gannet
