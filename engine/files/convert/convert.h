#pragma once

#include <filesystem>
#include <string>

#include "engine/files/progress.h"
#include "kernels/formats/format.h"

namespace gannet::convert {

// Stored as gannet.converter.version. Raise it when the same input would give a different file.
constexpr uint32_t format_version = 2;

struct Options {
  Format format = Format::Q8_0;  // Of the matrices: Q8_0, F16, BF16 or F32. Others are refused.
  std::string name;              // For general.name; empty for the folder's.
  ProgressCallback progress;
};

bool can_write(Format format);
// Whether a file of a model's repository is one that the converter reads.
bool is_input(std::string_view name);
// Throws if the folder's config.json is of a model that cannot be converted. It needs no weights.
void check_config(const std::filesystem::path& folder);
// The same for its tokenizer and the settings beside that.
void check_vocabulary(const std::filesystem::path& folder);

// Writes the Llama, Mistral, Qwen2, Qwen3 or LFM2 checkpoint in `folder` (safetensors, config.json
// and tokenizer.json) as a GGUF file, which appears whole or not at all.
void write_gguf(const std::filesystem::path& folder, const std::filesystem::path& output,
                const Options& options = {});

}  // namespace gannet::convert
