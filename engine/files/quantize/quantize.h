// Writes a model's tensors in the formats of a file type.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/files/gguf/file.h"
#include "engine/files/gguf/writer.h"
#include "engine/files/progress.h"
#include "engine/files/quantize/file_types.h"
#include "engine/files/quantize/importance.h"

namespace gannet::quantizing {

struct Options {
  FileType type = *find_file_type("Q8_0");
  const Importance* importance = nullptr;  // Without one, it is guessed.
  int threads = 0;                         // 0 for as many as are allowed.
  bool may_requantize = false;
  ProgressCallback progress;
};

struct SourceTensor {
  std::string name;
  std::vector<int64_t> shape;  // The contiguous axis first.
  std::string origin;          // For messages: "FILE: tensor NAME".
  // Gives one row, counted through all the matrices of a stack. Many threads call it at once.
  std::function<void(int64_t row, std::span<float> values)> read;
  std::function<void()> release;  // Lets go of the memory that reading took.
  // If there is a `stored` form, it is copied wherever `format` is the one that is wanted.
  Format format = Format::F32;
  std::span<const std::byte> stored;

  int64_t count_from(int axis) const;  // The product of the lengths from that axis on.
};

// Adds the tensors, and the keys that name their type, and writes the file. It appears whole or not
// at all. `model_name` is for the progress reports.
void write_model(gguf::Writer& writer, std::span<const SourceTensor> tensors, ModelTraits traits,
                 std::string_view model_name, const std::filesystem::path& output,
                 const Options& options);

// The same for a model that is a GGUF file already. The result is one file, even of several parts.
void quantize_file(const gguf::File& file, const std::filesystem::path& output,
                   const Options& options);

}  // namespace gannet::quantizing
