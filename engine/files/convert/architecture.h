#pragma once

#include <string>
#include <vector>

#include "engine/files/convert/safetensors.h"
#include "engine/files/gguf/writer.h"
#include "engine/files/json_node.h"

namespace gannet::convert {

struct PlannedTensor {
  std::string name;         // In the GGUF file.
  std::string source_name;  // In the checkpoint.
  StoredTensor source;
  // If not 0, each run of this many rows has its two halves interleaved. That turns transformers'
  // rotary pairs (i, i + size / 2) into the adjacent pairs of GGUF's `llama`.
  int64_t interleaved_head_size = 0;
};

struct Architecture {
  std::string name;  // As GGUF spells it.
  uint32_t vocabulary_size;
  std::vector<PlannedTensor> tensors;
};

// Throws for another family, or for a variant that a GGUF file could not express.
void check_supported(const Node& config);

// Sets the keys that config.json decides, and matches the folder's tensors to it: one that is
// missing, left over or of another shape is an error.
Architecture convert_architecture(const std::filesystem::path& folder, const Node& config,
                                  gguf::Writer& writer);

}  // namespace gannet::convert
