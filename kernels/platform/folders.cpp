#include "kernels/platform/folders.h"

#include "kernels/platform/environment.h"
#include "kernels/platform/system.h"

namespace gannet {
namespace {

namespace fs = std::filesystem;

fs::path base_folder(const char* variable, const char* within_home) {
  const std::string chosen = environment_variable(variable);
  if (!chosen.empty()) return expand_home(chosen);
  return home_folder().empty() ? fs::path() : fs::path(home_folder()) / within_home;
}

}  // namespace

fs::path expand_home(const std::string& path) {
  const std::string home = home_folder();
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

fs::path user_cache_folder() { return base_folder("XDG_CACHE_HOME", ".cache"); }
fs::path user_state_folder() { return base_folder("XDG_STATE_HOME", ".local/state"); }
fs::path user_config_folder() { return base_folder("XDG_CONFIG_HOME", ".config"); }

}  // namespace gannet
