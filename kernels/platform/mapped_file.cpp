#include "kernels/platform/mapped_file.h"

#include "kernels/base/error.h"

namespace gannet {
namespace {

std::shared_ptr<const OpenFile> open_regular(const std::filesystem::path& path) {
  auto file = std::make_shared<const OpenFile>(path, OpenFile::Access{.waits_for_writer = false});
  if (file->is_regular()) return file;
  fail("{}: {}", path.string(),
       std::filesystem::is_directory(path) ? "is a folder, not a file" : "is not a regular file");
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : MappedFile(open_regular(path)) {}

MappedFile::MappedFile(std::shared_ptr<const OpenFile> file)
    : file_(std::move(file)), stamp_(file_->stamp()) {
  if (stamp_.revision.size > 0) bytes_ = file_->map(stamp_.revision.size);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) OpenFile::unmap(bytes_);
}

void MappedFile::check_unchanged() const {
  const FileRevision now = file_->revision();
  if (now == stamp_.revision) return;
  fail("{}: the file {} while it was in use; start gannet again to read it anew", file_->subject(),
       now.size < stamp_.revision.size ? "was cut short" : "changed");
}

}  // namespace gannet
