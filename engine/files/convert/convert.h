#pragma once

#include <filesystem>
#include <string>

#include "engine/files/quantize/quantize.h"

namespace gannet::convert {

// Stored as gannet.converter.version. Raise it when the same input would give a different file.
constexpr uint32_t format_version = 2;

// Whether a file of a model's repository is one that the converter reads.
bool is_input(std::string_view name);
// Throws if the folder's config.json is of a model that cannot be converted. It needs no weights.
void check_config(const std::filesystem::path& folder);
// The same for its tokenizer and the settings beside that.
void check_vocabulary(const std::filesystem::path& folder);

// Writes the checkpoint in `folder` (safetensors, config.json and tokenizer.json) as a GGUF file,
// which appears whole or not at all. `name` is for general.name, if that is not the folder's.
void write_gguf(const std::filesystem::path& folder, const std::filesystem::path& output,
                const quantizing::Options& options = {}, std::string name = {});

bool is_adapter(const std::filesystem::path& folder);  // As PEFT saves one.
// Likewise for a LoRA adapter. `base` is a folder with its model's config.json. If it is empty,
// that is looked for in `folder`, and where the adapter says that its model was.
void write_adapter(const std::filesystem::path& folder, std::filesystem::path base,
                   const std::filesystem::path& output, const quantizing::Options& options);

}  // namespace gannet::convert
