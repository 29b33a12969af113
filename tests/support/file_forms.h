// Other forms in which converters write a model. None changes what it computes.
#pragma once

#include "tests/support/tiny_model.h"

namespace gannet::test {

// These change every layer that has all the parts. `ending` is "weight" or "bias".
void join_qkv(TinyModel& model, const std::string& ending);
void fuse_qkv(TinyModel& model);  // Matrices and biases.
void fuse_delta_nets(TinyModel& model);

void add_draft_layer(TinyModel& model);  // To a qwen35. It lacks a tensor, and cannot draft.
// Leaves the model without its draft head, and returns a file that has only that, as mtp-*.gguf
// has.
TinyModel split_off_head(TinyModel& model);

// Folds a Hadamard transform into the F32 matrices of the model, but for routers and gates.
struct FoldOptions {
  uint32_t block_size = 32;
  bool has_signs = true;
  int value_heads = 0;  // If not 0, those of the delta nets are grouped by key head.
};
void fold(TinyModel& model, const FoldOptions& options = {});

}  // namespace gannet::test
