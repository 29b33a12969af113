#include "engine/files/hub/cache.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "engine/files/atomic_file.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "models--";
constexpr std::string_view listing_name = "gannet-listing";

// None if the folder is absent or cannot be read.
template <typename Iterator = fs::directory_iterator>
std::vector<fs::directory_entry> entries(const fs::path& folder) {
  std::error_code ignored;
  return {Iterator(folder, fs::directory_options::skip_permission_denied, ignored), Iterator()};
}

bool has_size(const fs::path& path, uint64_t size) {
  std::error_code absent;
  return fs::file_size(path, absent) == size && !absent;
}

}  // namespace

Cache::Cache(const fs::path& root, const std::string& repository)
    : folder_(root /
              std::string(repository).replace(repository.find('/'), 1, "--").insert(0, prefix)) {}

std::vector<std::string> Cache::repositories(const fs::path& root) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : entries(root)) {
    std::string name = entry.path().filename().string();
    const size_t dashes = name.find("--", prefix.size());
    if (name.starts_with(prefix) && dashes != std::string::npos) {
      names.push_back(name.replace(dashes, 2, "/").substr(prefix.size()));
    }
  }
  return names;
}

std::vector<std::string> Cache::paths_in(const fs::path& folder) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : entries<fs::recursive_directory_iterator>(folder)) {
    std::error_code broken_link;
    if (entry.is_regular_file(broken_link))
      paths.push_back(entry.path().lexically_relative(folder).generic_string());
  }
  return paths;
}

std::vector<std::string> Cache::commits() const {
  std::string head;
  std::ifstream(folder_ / "refs/main") >> head;
  std::vector<fs::directory_entry> folders = entries(folder_ / "snapshots");
  std::ranges::sort(folders, std::greater(), [&](const fs::directory_entry& folder) {
    std::error_code ignored;
    return std::pair(folder.path().filename() == head, folder.last_write_time(ignored));
  });
  std::vector<std::string> names;
  names.reserve(folders.size());
  for (const fs::directory_entry& folder : folders)
    names.push_back(folder.path().filename().string());
  return names;
}

fs::path Cache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

fs::path Cache::conversions(const std::string& commit, uint32_t version) const {
  return folder_ / fmt::format("gannet-v{}", version) / commit;
}

// Each path ends in a zero byte, which no path holds.
std::optional<std::vector<std::string>> Cache::listing() const {
  std::ifstream file(folder_ / listing_name, std::ios::binary);
  std::vector<std::string> paths;
  for (std::string path; std::getline(file, path, '\0');) paths.push_back(path);
  return paths.empty() ? std::nullopt : std::optional(std::move(paths));
}

void Cache::set_listing(std::span<const std::string> paths) const {
  if (!write_refusal(folder_).empty()) return;  // A cache that is shared may be read-only.
  std::string text;
  for (const std::string& path : paths) text += path + '\0';
  write_atomically(folder_ / listing_name, cache_entry, text);
}

void Cache::add(Remote& remote, const std::string& path) const {
  const Blob& blob = remote.blob(path);
  const fs::path content = folder_ / "blobs" / blob.id;
  const fs::path link = snapshot(remote.commit()) / path;
  if (!has_size(link, blob.size)) {
    make_folder(content.parent_path());
    if (!has_size(content, blob.size)) remote.download(path, content);
    make_folder(link.parent_path());
    if (!has_size(link, blob.size)) {
      fs::remove(link);
      std::error_code error;
      fs::create_symlink(content.lexically_relative(link.parent_path()), link, error);
      // Windows has only hard links for most users, and some file systems have none at all.
      if (error && !fs::exists(link)) fs::create_hard_link(content, link, error);
      if (error && !fs::exists(link)) fs::rename(content, link);
    }
  }
  make_folder(folder_ / "refs");
  write_atomically(folder_ / "refs/main", cache_entry, remote.commit());
}

bool Cache::drop_if_damaged(const Remote& remote, const std::string& path) const {
  const fs::path content = folder_ / "blobs" / remote.blob(path).id;
  const fs::path link = snapshot(remote.commit()) / path;
  const fs::path& held = fs::exists(link) ? link : content;
  if (!fs::exists(held) || remote.is_copy_of(path, held)) return false;
  fs::remove(link);
  fs::remove(content);
  return true;
}

bool Cache::is_unchanged(const Remote& remote, const std::string& commit,
                         const std::string& path) const {
  return commit == remote.commit() || blob_of(snapshot(commit) / path) == remote.blob(path).id;
}

void Cache::remove(const std::string& path) const {
  std::set<fs::path> freed;
  for (const fs::directory_entry& kind : entries(folder_)) {
    const std::string name = kind.path().filename().string();
    if (name != "snapshots" && !name.starts_with("gannet-v")) continue;
    for (const fs::directory_entry& commit : entries(kind.path())) {
      freed.insert(blob_of(commit.path() / path));
      fs::remove(commit.path() / path);
    }
  }
  for (const auto& entry : entries<fs::recursive_directory_iterator>(folder_ / "snapshots")) {
    freed.erase(blob_of(entry));
  }
  freed.erase(fs::path());
  for (const fs::path& id : freed) fs::remove(folder_ / "blobs" / id);
}

fs::path Cache::blob_of(const fs::path& file) const {
  std::error_code absent;
  if (fs::is_symlink(file, absent)) return fs::read_symlink(file).filename();
  for (const fs::directory_entry& blob : entries(folder_ / "blobs")) {
    if (fs::equivalent(file, blob, absent)) return blob.path().filename();
  }
  return {};
}

}  // namespace gannet::hub
