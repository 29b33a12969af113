// What the command line changes in a model: adapters, and the keys of its file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/cli/flags.h"
#include "app/cli/options/model_source.h"
#include "models/registry.h"

namespace gannet::app {

struct ModelChanges {
  using Keys = std::vector<std::pair<std::string, gguf::Metadata::Scalar>>;

  std::vector<AdapterChoice> adapters;
  Keys rope;  // Named without the architecture and `rope.`.
  Keys overrides;
};

void declare_change_flags(Flags& flags, ModelChanges& changes);

// As model_file(), and opened with those keys.
gguf::File open_model(const ModelSource& source, const HubOptions& hub, const ModelChanges& changes,
                      Needs needs = Needs::WeightsAndTokenizer);

}  // namespace gannet::app
