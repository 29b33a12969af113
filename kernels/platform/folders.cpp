#include "kernels/platform/folders.h"

#include <cstdlib>

namespace gannet {
namespace {

namespace fs = std::filesystem;

std::string value_of(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

fs::path base_folder(const char* variable, const char* within_home) {
  if (!value_of(variable).empty()) return expand_home(value_of(variable));
  return value_of("HOME").empty() ? fs::path() : fs::path(value_of("HOME")) / within_home;
}

}  // namespace

fs::path expand_home(const std::string& path) {
  const std::string home = value_of("HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

fs::path user_cache_folder() { return base_folder("XDG_CACHE_HOME", ".cache"); }
fs::path user_state_folder() { return base_folder("XDG_STATE_HOME", ".local/state"); }
fs::path user_config_folder() { return base_folder("XDG_CONFIG_HOME", ".config"); }

}  // namespace gannet
