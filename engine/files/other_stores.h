// The models that other runners have downloaded. gannet only reads them.
#pragma once

#include <vector>

#include "engine/files/stored_model.h"

namespace gannet {

// What cannot be read is passed over.
std::vector<StoredModel> ollama_models();     // Named as ollama does: "qwen3:8b".
std::vector<StoredModel> lm_studio_models();  // "publisher/repository@Q4_K_M".

}  // namespace gannet
