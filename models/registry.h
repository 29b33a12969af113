#pragma once

#include <memory>

#include "engine/execution/model.h"
#include "engine/files/gguf/file.h"

namespace gannet {

struct AdapterChoice {
  std::string path;
  float scale = 1;
};

// Checks the file's keys and shapes, and reads no matrix. Errors start with the file's name.
// With `head_file`, which may be `file` itself, the blueprint has that file's draft head too.
Blueprint read_blueprint(const gguf::File& file, const gguf::File* head_file = nullptr,
                         std::span<const AdapterChoice> adapters = {});

// Puts the whole model on the device.
std::unique_ptr<Model> load_model(const gguf::File& file, Device& device,
                                  const LoadProgress& progress = {});

}  // namespace gannet
