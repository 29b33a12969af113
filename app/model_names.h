// The names under which `gannet models` lists what is on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/files/stored_model.h"

namespace gannet::app {

class ModelNames {
 public:
  ModelNames();  // It looks through every store.

  const std::vector<StoredModel>& all() const { return models_; }
  // In any letter case. The tag may be left out if it is `latest`, or the name has only one: it
  // throws if there are several.
  std::optional<StoredModel> find(const std::string& name) const;
  std::string name_of(const std::filesystem::path& path) const;  // Else the file's own.

 private:
  std::vector<StoredModel> models_;
};

}  // namespace gannet::app
