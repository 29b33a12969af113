// A file type, such as Q4_K_M, gives each matrix of a model its format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/formats/format.h"

namespace gannet::quantizing {

struct FileType {
  std::string_view name;
  uint32_t id;             // GGUF's general.file_type, which is numbered apart from its formats.
  Format usual;            // The format of most matrices.
  std::string_view label;  // As llama.cpp's tools print it, if not by its name.
};

std::span<const FileType> all_file_types();  // That gannet writes.
// In any letter case, or by its number. Q4_K stands for Q4_K_M, and so on. Null if there is none.
const FileType* find_file_type(std::string_view name);

// What the choice of formats depends on, beside the tensors' names and shapes.
struct ModelTraits {
  int blocks = 0;             // The layers, with any that drafts.
  int queries_a_kv_head = 0;  // In the first layer; 0 if that has no attention.
  int experts = 0;
  bool is_calibrated = false;  // An importance matrix is in use.
};

struct TensorShape {
  std::string_view name;
  std::span<const int64_t> shape;  // The contiguous axis first.
};

// Whether a file type has a say in its format. Norms, routers and convolutions keep their own.
bool is_quantizable(const TensorShape& tensor);

// The format of each tensor, as llama.cpp would choose it. All are quantizable.
std::vector<Format> choose_formats(const FileType& type, const ModelTraits& model,
                                   std::span<const TensorShape> tensors);

}  // namespace gannet::quantizing
