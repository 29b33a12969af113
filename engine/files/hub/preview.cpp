#include "engine/files/hub/preview.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>

namespace gannet::hub {
namespace {

// A file in memory, in which only what is written or read takes up room.
class SparseFile {
 public:
  SparseFile(std::string_view start, uint64_t size)
      : descriptor_(memfd_create("gannet-preview", MFD_CLOEXEC)) {
    check(descriptor_ >= 0 && ftruncate(descriptor_, off_t(size)) == 0);
    write(start, 0);
  }
  SparseFile(const SparseFile&) = delete;
  SparseFile& operator=(const SparseFile&) = delete;
  ~SparseFile() { close(descriptor_); }

  void write(std::string_view bytes, size_t offset) const {
    check(pwrite(descriptor_, bytes.data(), bytes.size(), off_t(offset)) == std::ssize(bytes));
  }
  std::shared_ptr<const MappedFile> map() const {
    return std::make_shared<const MappedFile>(fmt::format("/proc/self/fd/{}", descriptor_));
  }

 private:
  static void check(bool succeeded) {
    if (!succeeded) fail("cannot hold a model's header in memory: {}", std::strerror(errno));
  }

  int descriptor_;
};

// Loading reads a model's short vectors, and some are divisors. So those are all ones, not zeros.
std::string made_up_values(const gguf::Tensor& tensor) {
  constexpr int64_t longest_vector = 1 << 16;
  using namespace std::string_view_literals;
  const std::string_view one = tensor.format == Format::F32    ? "\0\0\x80\x3f"sv
                               : tensor.format == Format::F16  ? "\0\x3c"sv
                               : tensor.format == Format::BF16 ? "\x80\x3f"sv
                                                               : ""sv;
  std::string values;
  if (tensor.element_count() > longest_vector) return values;
  for (int64_t i = 0; i < tensor.element_count(); ++i) values += one;
  return values;
}

}  // namespace

gguf::File preview(Remote& remote, const Parts& parts) {
  std::map<std::string, SparseFile> files;  // By the name that errors give.
  for (const std::string& path : parts) {
    files.try_emplace(remote.name_of(path), remote.gguf_header(path), remote.blob(path).size);
  }
  std::map<const MappedFile*, const SparseFile*> behind;
  const gguf::File::Opener open = [&](const std::filesystem::path& name) {
    const auto file = files.find(name);
    if (file == files.end()) fail("{}: this part of the split model is missing", name.string());
    std::shared_ptr<const MappedFile> mapping = file->second.map();
    behind[mapping.get()] = &file->second;
    return mapping;
  };
  const gguf::File empty(remote.name_of(parts.front()), open);
  for (const gguf::Tensor& tensor : empty.tensors()) {
    const auto offset = size_t(tensor.data.data() - tensor.mapping->bytes().data());
    behind.at(tensor.mapping.get())->write(made_up_values(tensor), offset);
  }
  return {empty.name(), open};  // Mapped anew, now that the files are finished.
}

}  // namespace gannet::hub
