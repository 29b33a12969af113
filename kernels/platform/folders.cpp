#include "kernels/platform/folders.h"

#include <cstdlib>

namespace gannet {
namespace {

namespace fs = std::filesystem;

fs::path named_by(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

// As the XDG Base Directory Specification says, a relative path in the variable counts as none.
fs::path base_folder(const char* variable, const char* within_home) {
  if (fs::path chosen = named_by(variable); chosen.is_absolute()) return chosen;
  return home_folder().empty() ? fs::path() : home_folder() / within_home;
}

}  // namespace

fs::path home_folder() { return named_by("HOME"); }
fs::path user_cache_folder() { return base_folder("XDG_CACHE_HOME", ".cache"); }
fs::path user_state_folder() { return base_folder("XDG_STATE_HOME", ".local/state"); }

}  // namespace gannet
