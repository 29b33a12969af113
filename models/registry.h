#pragma once

#include <functional>
#include <memory>

#include "engine/gguf/file.h"
#include "engine/runtime/model.h"

namespace gannet {

// Called after each matrix, with the share of the file that is loaded. It may throw to give up.
using LoadProgress = std::function<void(double share)>;

// Puts the file's model on the device. The model does not need `file` afterwards. Errors start
// with the file's name.
std::unique_ptr<Model> load_model(const gguf::File& file, Device& device,
                                  const LoadProgress& progress = {});

}  // namespace gannet
