// llama.cpp's -ot, which says by patterns of their names where tensors go.
#pragma once

#include <string>
#include <vector>

#include "engine/files/gguf/file.h"

namespace gannet::app {

struct TensorRule {
  std::string pattern;
  bool is_for_cpu;
};

void add_tensor_rules(std::string list, std::vector<TensorRule>& rules);

// A layer's experts stay together, and those of the first layers move first. So this is the fewest
// layers whose experts free as much of the GPU as the rules would. The first rule that matches a
// tensor counts. Throws if they send any other weights of a layer to the CPU.
int expert_layers_for(const std::vector<TensorRule>& rules, const gguf::File& file);

}  // namespace gannet::app
