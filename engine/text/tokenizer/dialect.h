#pragma once

#include <cstdint>

namespace gannet {

// Whose ids to give in the few cases where llama.cpp departs from a model's own tokenizer.
enum class Dialect : uint8_t {
  Own,       // For what a model is asked to answer.
  LlamaCpp,  // For ids and figures that are compared with llama.cpp's.
};

}  // namespace gannet
