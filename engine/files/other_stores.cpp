#include "engine/files/other_stores.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "engine/files/hub/cache.h"
#include "engine/files/hub/choice.h"
#include "engine/files/json_node.h"
#include "kernels/platform/environment.h"
#include "kernels/platform/folders.h"

namespace gannet {
namespace {

namespace fs = std::filesystem;

// A manifest lists layers, each of which is a blob. One with an adapter is left out, since its
// weights alone would be another model.
std::optional<fs::path> weights_of(const fs::path& store, const fs::path& manifest) try {
  std::optional<fs::path> weights;
  for (const Node& layer : Node::read(manifest)["layers"].elements()) {
    if (layer["mediaType"].is("application/vnd.ollama.image.adapter")) return std::nullopt;
    if (!layer["mediaType"].is("application/vnd.ollama.image.model")) continue;
    std::string digest = layer["digest"].string();
    std::ranges::replace(digest, ':', '-');
    weights = store / "blobs" / fs::path(digest).filename();
  }
  return weights;
} catch (const Error&) {
  return std::nullopt;
}

fs::path lm_studio_folder() try {
  const Node settings = Node::read_if_present(expand_home("~/.lmstudio/settings.json"));
  return settings["downloadsFolder"].string();
} catch (const Error&) {
  std::error_code absent;
  const fs::path usual = expand_home("~/.lmstudio/models");
  return fs::exists(usual, absent) ? usual : expand_home("~/.cache/lm-studio/models");
}

}  // namespace

// A manifest's path is REGISTRY/NAMESPACE/MODEL/TAG.
std::vector<StoredModel> ollama_models() {
  std::vector<fs::path> stores = {expand_home("~/.ollama/models"),
                                  "/usr/share/ollama/.ollama/models"};
  if (const std::string moved = environment_variable("OLLAMA_MODELS"); !moved.empty()) {
    stores = {expand_home(moved)};
  }
  std::vector<StoredModel> models;
  for (const fs::path& store : stores) {
    for (std::string name : hub::Cache::paths_in(store / "manifests")) {
      const std::optional<fs::path> weights = weights_of(store, store / "manifests" / name);
      std::error_code absent;
      const uint64_t bytes = fs::file_size(weights.value_or(""), absent);
      if (!weights || absent || std::ranges::count(name, '/') != 3) continue;
      name[name.rfind('/')] = ':';
      for (const std::string_view usual : {"registry.ollama.ai/", "library/"}) {
        if (name.starts_with(usual)) name.erase(0, usual.size());
      }
      models.push_back({name, *weights, bytes, StoredModel::Store::Ollama});
    }
  }
  return models;
}

std::vector<StoredModel> lm_studio_models() {
  const fs::path store = lm_studio_folder();
  const std::vector<hub::Parts> all = hub::find_ggufs(hub::Cache::paths_in(store));
  const auto folder_of = [](const hub::Parts& gguf) { return fs::path(gguf[0]).parent_path(); };
  std::vector<StoredModel> models;
  for (const hub::Parts& gguf : all) {
    if (!hub::is_language_model(gguf)) continue;
    std::vector<hub::Parts> neighbours;  // By their files' names alone.
    size_t own = 0;
    for (const hub::Parts& other : all) {
      if (&other == &gguf) own = neighbours.size();
      if (folder_of(other) == folder_of(gguf))
        neighbours.push_back({fs::path(other[0]).filename().string()});
    }
    StoredModel model{
        folder_of(gguf).generic_string() + "@" + hub::tag_of(neighbours, neighbours[own]),
        store / gguf[0], 0, StoredModel::Store::LmStudio};
    for (const std::string& part : gguf) model.bytes += fs::file_size(store / part);
    models.push_back(std::move(model));
  }
  return models;
}

}  // namespace gannet
