// What can be said of any command without knowing its kind.
#pragma once

#include <string>
#include <vector>

#include "kernels/command.h"

namespace gannet {

// Points at the members of a command that are present.
struct Operands {
  std::vector<View*> inputs;
  std::vector<View*> outputs;
  std::vector<Vector*> vectors;
  std::vector<const Weight**> weights;
  std::vector<Buffer**> states;  // Recurrent ones.
  KvCache* cache = nullptr;

  std::vector<View*> views() const;             // Inputs, then outputs.
  std::vector<const Buffer*> memories() const;  // The states, and the cache's buffers.
};

Operands operands(Command& command);
std::vector<View> inputs(const Command& command);
std::vector<View> outputs(const Command& command);

bool looks_back(const Command& command);    // It needs every token of a step, and their positions.
bool is_quantized(const Command& command);  // In a weight or its cache.

// The kind, formats, shape and fused parts: "linear q4_K 4096x12288 +residual".
std::string describe(const Command& command);

struct Cost {
  double bytes = 0;  // The least that must move.
  double flops = 0;
};

Cost cost(const Command& command, int position);

}  // namespace gannet
