#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/convert/progress.h"

namespace gannet::hub {

struct Settings {
  std::string endpoint = "https://huggingface.co";
  std::string token;  // Sent to the endpoint's host alone.
  std::filesystem::path cache;
  bool offline = false;
  std::chrono::milliseconds first_retry{1000};  // Each further wait is twice as long.
  std::chrono::seconds patience{60};            // How long a transfer may stand still.

  // From HF_ENDPOINT, HF_TOKEN, HF_HOME, HF_HUB_OFFLINE and their kin: see docs/files.md.
  static Settings from_environment();
};

// Returns the GGUF file (its first part, if it is split) for `model`, which is "owner/repo" or
// "owner/repo:quant". `file` instead names an exact path in the repository. The cache is tried
// first; then the model is downloaded, and converted if the repository has only safetensors.
std::filesystem::path fetch(const Settings& settings, std::string_view model,
                            std::string_view file = {}, const ProgressCallback& progress = {});

struct CachedModel {
  std::string name;  // "owner/repo:quant", as fetch() takes it.
  std::filesystem::path path;
  uint64_t bytes = 0;  // Of all its parts.
};

// The GGUF models in the cache, sorted by name.
std::vector<CachedModel> cached_models(const Settings& settings);

}  // namespace gannet::hub
