#include "engine/files/atomic_file.h"

#include <fstream>
#include <thread>

#include "kernels/base/error.h"

namespace gannet {
namespace {

namespace fs = std::filesystem;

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
  lock_draft({});
  std::error_code absent, not_ours;
  const fs::perms old = fs::status(path_, absent).permissions();
  if (kind.is_private || !absent) {
    const fs::perms owners = fs::perms::owner_read | fs::perms::owner_write;
    fs::permissions(draft_path_, kind.is_private ? owners : old, not_ours);
  }
  clear();  // A writer that was killed left its draft.
}

AtomicFile::AtomicFile(const fs::path& path, const Resumable& resumable)
    : path_(path), draft_path_(path.string() + ".incomplete"), keep_draft_(true) {
  lock_draft(resumable.while_waiting);
  size_ = draft_->revision().size;
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (draft_ && (!keep_draft_ || size_ == 0)) fs::remove(draft_path_, ignored);
}

void AtomicFile::write(std::string_view bytes) {
  draft_->append(bytes);
  size_ += bytes.size();
}

void AtomicFile::clear() {
  draft_->resize(0);
  size_ = 0;
}

void AtomicFile::commit() {
  draft_->sync();
  if (!keep_draft_) check_replaceable();  // Much time may have passed.
  std::error_code error;
  fs::rename(draft_path_, path_, error);
  if (error) refuse(error.message());
  draft_.reset();
}

void AtomicFile::lock_draft(const std::function<void()>& while_waiting) {
  const OpenFile::Access access{
      .appends = true, .is_private = kind_.is_private, .follows_link = false};
  while (true) {
    draft_.emplace(draft_path_, access, path_.string() + ": cannot write");
    // Another writer may just have renamed or removed the file.
    if (draft_->try_lock() && draft_->is_at(draft_path_)) return;
    draft_.reset();
    if (while_waiting) while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void AtomicFile::check_replaceable() const {
  std::error_code absent;
  const fs::file_status old = fs::status(path_, absent);
  if (absent) return;
  if (!fs::is_regular_file(old)) refuse("not a regular file");
  std::ifstream file(path_, std::ios::binary);
  read_signature(file, path_, kind_);
  // A rename would pass over the file's own permissions.
  if ((old.permissions() & fs::perms::owner_write) == fs::perms::none)
    refuse("it is write-protected");
  if (const std::string refusal = write_refusal(path_); !refusal.empty()) refuse(refusal);
}

void AtomicFile::refuse(std::string_view cause) const {
  fail("{}: cannot write: {}", path_.string(), cause);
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
