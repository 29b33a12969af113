#pragma once

#include "tests/support/tiny_model.h"

namespace gannet::test {

// A LoRA adapter with a random pair for each of the model's matrices whose name matches `pattern`.
TinyModel tiny_adapter(const TinyModel& model, const std::string& architecture, const char* pattern,
                       int rank, uint32_t seed = 1);

// Adds what the adapter would to the model's F32 matrices.
void merge(TinyModel& model, const TinyModel& adapter, float scale);

}  // namespace gannet::test
