#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/files/atomic_file.h"
#include "engine/files/hub/http.h"
#include "engine/files/json_node.h"

namespace gannet::hub {

struct Blob {
  std::string id;  // The SHA-256 of a large file, or Git's SHA-1 of a small one.
  uint64_t size = 0;
};

// The head of a repository's main branch on the hub. All that the server says is checked before it
// names a local file.
class Remote {
 public:
  Remote(const Settings& settings, std::string repository, ProgressCallback progress);

  const std::string& commit() const { return commit_; }
  std::vector<std::string> paths() const;
  const Blob& blob(const std::string& path) const;
  std::string name_of(const std::string& path) const;  // For messages.

  // The start of a GGUF file, at least to the end of its header. download() carries on from it.
  std::string_view gguf_header(const std::string& path);
  bool is_copy_of(const std::string& path, const std::filesystem::path& file) const;
  // Carries on from an earlier attempt. The file appears only once its hash is right.
  void download(const std::string& path, const std::filesystem::path& to);

 private:
  Node get_page(std::string& url);
  std::string url_of(const std::string& path) const;
  std::string fill(AtomicFile& file, const std::string& path);
  void report(const Progress& progress) const;

  Client client_;
  std::string repository_;
  ProgressCallback progress_;
  std::string commit_;
  std::map<std::string, Blob> files_;
  std::map<std::string, std::string> headers_;  // By path.
};

}  // namespace gannet::hub
