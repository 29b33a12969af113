#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/files/hub/remote.h"

namespace gannet::hub {

// One repository's folder in the cache that Hugging Face's own clients use:
//   models--OWNER--NAME/refs/main              the newest commit that was fetched
//                       blobs/ID               a file's content
//                       snapshots/COMMIT/PATH  a relative link to a blob
//                       gannet-vN/COMMIT/      what version N of the converter made; ours alone
//                       gannet-vN/COMMIT/*.hash  each one's hash_content(), in decimal
//                       gannet-listing         the paths that the hub last listed; ours alone
class Cache {
 public:
  Cache(const std::filesystem::path& root, const std::string& repository);

  // Each as "owner/name".
  static std::vector<std::string> repositories(const std::filesystem::path& root);
  // The paths of the files that are whole in a snapshot or a folder of conversions.
  static std::vector<std::string> paths_in(const std::filesystem::path& folder);

  // The commit of refs/main first, then the newest first.
  std::vector<std::string> commits() const;
  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path conversions(const std::string& commit, uint32_t version) const;

  // The repository's paths when gannet last saw them, which say what a request means without a
  // connection. Nothing if it never has.
  std::optional<std::vector<std::string>> listing() const;
  void set_listing(std::span<const std::string> paths) const;

  // Puts a file into the remote's snapshot, downloading it unless its content is here already.
  void add(Remote& remote, const std::string& path) const;
  // Removes the content that add() would use, if it is not what the hub lists. Returns whether it
  // did.
  bool drop_if_damaged(const Remote& remote, const std::string& path) const;
  // Whether a snapshot's file has, or once had, the content that the hub now lists for its path.
  bool is_unchanged(const Remote& remote, const std::string& commit, const std::string& path) const;
  // Removes a file from every snapshot and conversion, and its content if no other has that.
  void remove(const std::string& path) const;

  const std::filesystem::path& folder() const { return folder_; }

  // The name of the blob that a file is a link to, of either kind. Empty if there is none.
  std::filesystem::path blob_of(const std::filesystem::path& file) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace gannet::hub
