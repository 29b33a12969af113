#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <string_view>

#include "kernels/base/error.h"

namespace gannet::test {

#ifdef _WIN32
inline constexpr bool is_windows =
    true;  // It has no links, modes or named pipes that tests can make.
inline void set_variable(const char* name, const std::string& value) {
  _putenv_s(name, value.c_str());
}
#else
inline constexpr bool is_windows = false;
inline void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);
}
#endif

// A new empty folder, which is removed with all that it holds.
class TempFolder {
 public:
  TempFolder() {
    const std::string name = fmt::format("gannet-{:08x}", std::random_device()());
    path_ = std::filesystem::temp_directory_path() / name;
    if (!std::filesystem::create_directory(path_)) fail("{}: cannot be created", path_.string());
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}: cannot be read", path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

// Makes the folders on the way, and returns `path`.
inline std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// The message of the Error that `action` throws.
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace gannet::test
