#include "kernels/gpu/disk_cache.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "kernels/base/hash.h"
#include "kernels/platform/folders.h"

namespace gannet::gpu {
namespace {

namespace fs = std::filesystem;

std::string hash_of(std::string_view text) { return fmt::format("{:016x}", hash_text(text)); }

// A file is this line, its whole key, and its contents. Drivers trust what they are given: the hash
// shows damage, and the key that no other's hash gave the same file name.
std::string header_of(std::string_view key, std::string_view contents) {
  return fmt::format("gannet kernels 2 {} {}", key.size(), hash_of(contents));
}

// Empty if the user has no cache folder.
fs::path path_of(std::string_view key) {
  const fs::path folder = user_cache_folder();
  return folder.empty() ? folder : folder / "gannet/kernels" / hash_of(key);
}

}  // namespace

std::string read_cached(std::string_view key) {
  std::ifstream file(path_of(key), std::ios::binary);
  std::string header;
  std::getline(file, header);
  std::ostringstream rest;
  rest << file.rdbuf();
  if (!rest.view().starts_with(key)) return "";
  const std::string_view contents = rest.view().substr(key.size());
  return header == header_of(key, contents) ? std::string(contents) : "";
}

void write_cached(std::string_view key, std::string_view contents) {
  const fs::path path = path_of(key);
  if (path.empty()) return;
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const std::string partial = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  std::ofstream file(partial, std::ios::binary);
  file << header_of(key, contents) << '\n' << key << contents;
  file.close();
  if (file) fs::rename(partial, path, ignored);
  fs::remove(partial, ignored);
}

}  // namespace gannet::gpu
