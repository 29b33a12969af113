#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/gguf/file.h"
#include "engine/files/progress.h"
#include "engine/files/stored_model.h"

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

// Each may be empty, and each may throw to end the fetch.
struct Callbacks {
  ProgressCallback progress;
  // Told when the file is not surely the one that was asked for.
  std::function<void(std::string_view)> on_substitute;
  // Shown a GGUF model before its weights are downloaded. The tensors' values are made up.
  std::function<void(const gguf::File&)> check;
};

// Returns the GGUF file (its first part, if it is split) for `model`, which is "owner/repo" or
// "owner/repo:quant". `file` instead names an exact path in the repository. The cache is tried
// first; then the model is downloaded, and converted if the repository has only safetensors.
std::filesystem::path fetch(const Settings& settings, std::string_view model,
                            std::string_view file = {}, const Callbacks& callbacks = {});

struct Pulled {
  enum class Outcome { Fetched, Updated, Repaired, Unchanged };
  std::filesystem::path path;
  Outcome outcome;
};

// As fetch(), but it always asks the hub, and checks every byte of what the cache holds.
Pulled pull(const Settings& settings, std::string_view model, std::string_view file = {},
            const Callbacks& callbacks = {});

// The GGUF models in the cache, sorted by name. Each name is one that fetch() takes.
std::vector<StoredModel> cached_models(const Settings& settings);
// Removes every upload and conversion of one of those. Returns the bytes of its repository that
// stay.
uint64_t remove_model(const Settings& settings, const StoredModel& model);
void remove_repository(const Settings& settings, std::string_view repository);

}  // namespace gannet::hub
