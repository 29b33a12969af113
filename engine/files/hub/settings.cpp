#include <cctype>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <optional>

#include "engine/files/hub/hub.h"
#include "kernels/base/error.h"
#include "kernels/platform/environment.h"
#include "kernels/platform/folders.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;

// The first of these variables that is set and not empty.
std::optional<std::string> variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return std::nullopt;
}

std::optional<fs::path> path_variable(std::initializer_list<const char*> names) {
  const auto value = variable(names);
  return value ? std::optional(expand_home(*value)) : std::nullopt;
}

std::optional<fs::path> hugging_face_home() {
  if (auto home = path_variable({"HF_HOME"})) return home;
  if (user_cache_folder().empty()) return std::nullopt;
  return user_cache_folder() / "huggingface";
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  settings.endpoint = variable({"MODEL_ENDPOINT", "HF_ENDPOINT"}).value_or(settings.endpoint);

  const std::optional<fs::path> home = hugging_face_home();
  const auto cache = path_variable({"LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (!cache && !home) fail("there is nowhere to keep models: set HOME or HF_HOME");
  settings.cache = cache ? *cache : *home / "hub";

  settings.token = variable({"HF_TOKEN"}).value_or("");
  if (settings.token.empty()) {
    std::ifstream(path_variable({"HF_TOKEN_PATH"}).value_or(home ? *home / "token" : "")) >>
        settings.token;
  }

  std::string offline = variable({"HF_HUB_OFFLINE"}).value_or("");
  for (char& letter : offline) letter = char(std::tolower(uint8_t(letter)));
  for (const char* yes : {"1", "on", "true", "yes"}) settings.offline |= offline == yes;
  const int seconds = std::atoi(variable({"HF_HUB_DOWNLOAD_TIMEOUT"}).value_or("").c_str());
  if (seconds > 0) settings.patience = std::chrono::seconds(seconds);
  return settings;
}

}  // namespace gannet::hub
