#include "app/model_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/files/hub/hub.h"
#include "engine/files/other_stores.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::app {

ModelNames::ModelNames() {
  const auto cached_models = [] { return hub::cached_models(hub::Settings::from_environment()); };
  for (const auto list : {+cached_models, ollama_models, lm_studio_models}) {
    try {
      std::vector<StoredModel> models = list();
      std::ranges::sort(models, {}, &StoredModel::name);
      models_.insert(models_.end(), models.begin(), models.end());
    } catch (const std::runtime_error&) {  // A model that is named by its path needs no store.
    }
  }
}

std::optional<StoredModel> ModelNames::find(const std::string& name) const {
  const std::string wanted = utf8::without_case(name);
  std::vector<std::string> names;
  std::optional<StoredModel> untagged;
  for (const StoredModel& model : models_) {
    const std::string own = utf8::without_case(model.name);
    if (own == wanted || own == wanted + ":latest") return model;
    if (own.substr(0, own.find_last_of(":@")) != wanted) continue;
    names.push_back(model.name);
    untagged = model;
  }
  if (names.size() > 1) fail("{} could be any of {}", name, fmt::join(names, ", "));
  return untagged;
}

std::string ModelNames::name_of(const std::filesystem::path& path) const {
  for (const StoredModel& model : models_) {
    std::error_code absent;
    if (std::filesystem::equivalent(model.path, path, absent)) return model.name;
  }
  return path.filename().string();
}

}  // namespace gannet::app
